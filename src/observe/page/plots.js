/** @import { Sample } from "./status.js" */
/** @typedef {(number | null)[]} Series One value for each sample, or a gap. */

import { duration, figure, find, setText } from "./dom.js";

const MINUTE_MS = 60_000;
/** The headline rates are the mean of this many samples, so that they hold still enough to read. */
const HEADLINE_SAMPLES = 5;

/**
 * The least of 1, 2, 5, 10, 20... that has room for the value.
 * @param {number} value
 * @returns {number}
 */
function ceiling(value) {
  const magnitude = 10 ** Math.floor(Math.log10(value || 1));
  return magnitude * ([1, 2, 5].find((step) => step * magnitude >= value) ?? 10);
}

/**
 * @param {HTMLElement} plot
 * @param {Sample[]} samples
 * @param {Series[]} lines
 * @param {(value: number) => string} format
 */
function draw(plot, samples, lines, format) {
  const now = samples.at(-1)?.unixMs ?? 0;
  const minutes = Math.max(1, Math.ceil((now - (samples[0]?.unixMs ?? now)) / MINUTE_MS));
  const across = samples.map(({ unixMs }) => 100 - (100 * (now - unixMs)) / (minutes * MINUTE_MS));
  const top = ceiling(Math.max(0, ...lines.flat().map((value) => value ?? 0)));
  setText(find(".top", plot), format(top));
  setText(find(".since", plot), `${minutes} min ago`);

  plot.querySelectorAll(".line").forEach((path, line) => {
    const steps = lines[line].map((value, index, values) => {
      if (value === null) return "";
      const point = `${across[index]} ${100 - (100 * value) / top}`;
      // A point between two gaps shows as a dot.
      return values[index - 1] == null ? `M${point}h0` : `L${point}`;
    });
    const outline = steps.join("");
    path.setAttribute("d", outline);
    plot.querySelector(".area")?.setAttribute("d", outline && `${outline}V100H${across[0]}Z`);
  });
}

/**
 * @param {HTMLElement} plot
 * @param {Sample[]} samples
 * @param {"requests" | "errors"} count
 */
function showRate(plot, samples, count) {
  const rates = samples.map((sample, index) => {
    const seconds = index ? (sample.unixMs - samples[index - 1].unixMs) / 1000 : 1;
    return sample[count] / Math.max(seconds, 1);
  });
  const recent = rates.slice(-HEADLINE_SAMPLES);
  setText(find("strong", plot), figure(recent.reduce((mean, rate) => mean + rate / recent.length, 0)));
  draw(plot, samples, [rates], figure);
}

/** @param {Sample[]} samples */
export function showPlots(samples) {
  showRate(find("#rate"), samples, "requests");
  showRate(find("#errors"), samples, "errors");

  const latest = samples.findLast(({ requests }) => requests > 0);
  setText(find("#latency strong"), duration(latest?.p50Ms));
  setText(find("#latency .unit"), latest ? `median · p99 ${duration(latest.p99Ms)}` : "no requests");
  draw(find("#latency"), samples, [samples.map(({ p99Ms }) => p99Ms), samples.map(({ p50Ms }) => p50Ms)], duration);
}
