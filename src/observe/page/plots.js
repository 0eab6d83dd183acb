/** @import { Sample } from "./status.js" */
/** @typedef {(number | null)[]} Series One value for each sample, or a gap. */
/** @typedef {{labels: string[], height: (value: number) => number}} Scale Labels from the top down; heights from 0 to 1. */

import { duration, figure, find, setText } from "./dom.js";

const MINUTE_MS = 60_000;
/** The headline rates are the mean of this many samples, so that they hold still enough to read. */
const HEADLINE_SAMPLES = 5;

/**
 * From zero to the least of 1, 2, 5, 10, 20... that has room.
 * @param {number[]} values
 * @returns {Scale}
 */
function linear(values) {
  const most = Math.max(1, ...values);
  const magnitude = 10 ** Math.floor(Math.log10(most));
  const top = magnitude * ([1, 2, 5].find((step) => step * magnitude >= most) ?? 10);
  return { labels: [top, top / 2, 0].map(figure), height: (value) => value / top };
}

/**
 * Over an even number of powers of ten, so that one cold start doesn't flatten the rest.
 * @param {number[]} durations
 * @returns {Scale}
 */
function logarithmic(durations) {
  const powers = durations.length ? durations.map(Math.log10) : [0];
  const bottom = Math.floor(Math.min(...powers));
  const half = Math.max(1, Math.ceil((Math.max(...powers) - bottom) / 2));
  const labels = [2, 1, 0].map((step) => duration(10 ** (bottom + step * half)));
  return { labels, height: (value) => (Math.log10(value) - bottom) / (2 * half) };
}

/**
 * @param {HTMLElement} plot
 * @param {Sample[]} samples
 * @param {Series[]} lines
 * @param {(values: number[]) => Scale} fit
 */
function draw(plot, samples, lines, fit) {
  const now = samples.at(-1)?.unixMs ?? 0;
  const minutes = Math.max(1, Math.ceil((now - (samples[0]?.unixMs ?? now)) / MINUTE_MS));
  const across = samples.map(({ unixMs }) => 100 - (100 * (now - unixMs)) / (minutes * MINUTE_MS));
  const { labels, height } = fit(lines.flat().filter((value) => value !== null));
  plot.querySelectorAll(".scale span").forEach((label, index) => setText(label, labels[index]));
  setText(find(".since", plot), `${minutes} min ago`);

  plot.querySelectorAll(".line").forEach((path, line) => {
    const steps = lines[line].map((value, index, values) => {
      if (value === null) return "";
      const point = `${across[index]} ${100 - 100 * height(value)}`;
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
  const mean = recent.reduce((sum, rate) => sum + rate / recent.length, 0);
  setText(find("strong", plot), figure(Math.round(10 * mean) / 10));
  draw(plot, samples, [rates], linear);
}

/** @param {Sample[]} samples */
export function showPlots(samples) {
  showRate(find("#rate"), samples, "requests");
  showRate(find("#errors"), samples, "errors");

  const latest = samples.findLast(({ requests }) => requests > 0);
  setText(find("#latency strong"), duration(latest?.p50Ms));
  setText(find("#latency .unit"), latest ? `median · p99 ${duration(latest.p99Ms)}` : "no requests");
  draw(find("#latency"), samples, [samples.map(({ p99Ms }) => p99Ms), samples.map(({ p50Ms }) => p50Ms)], logarithmic);
}
