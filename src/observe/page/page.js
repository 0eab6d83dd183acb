/** @import { Snippet, Status } from "./status.js" */

import { showCatalog } from "./catalog.js";
import { counted, element, find, setText } from "./dom.js";
import { showPlots } from "./plots.js";
import { showServers } from "./servers.js";

const POLL_MS = 2000;
const TIMEOUT_MS = 10_000;

/**
 * @param {string} label
 * @param {string} state
 * @param {string} notice
 */
function showHealth(label, state, notice) {
  setText(find("#health"), label);
  find("#health").className = `state ${state}`;
  setText(find("#notice"), notice);
  find("#notice").hidden = !notice;
  document.title = `${label} · Trunkline`;
}

/** @param {Status} status */
function showSummary({ ready, servers, sessions, reloadError, endpoint, version }) {
  const down = servers.filter(({ state }) => state === "down").length;
  const up = servers.filter(({ state }) => state === "up").length;
  const notice = reloadError ? `The changed configuration was refused, and the earlier one still runs.\n${reloadError}` : "";
  if (!ready) showHealth("Not ready", "down", notice);
  else if (down) showHealth(`Ready, ${counted(down, "server")} down`, "starting", notice);
  else showHealth("Ready", "up", notice);
  setText(find("#server-count"), `${up} of ${servers.length} up · ${counted(sessions, "client session")}`);
  setText(find("#endpoint"), endpoint ?? "");
  setText(find("#version"), `Trunkline ${version}`);
}

/**
 * @param {Snippet} snippet
 * @returns {HTMLElement}
 */
function snippetRow({ client, file, text }) {
  const copy = element("button", "", "Copy");
  copy.ariaLabel = `Copy for ${client}`;
  copy.onclick = async () => {
    await navigator.clipboard.writeText(text);
    copy.textContent = "Copied";
  };
  copy.onblur = () => setText(copy, "Copy");
  const title = element("h3", "", client, element("span", "kind", file ?? ""));
  return element("div", "snippet", title, element("code", "", text), copy);
}

/** @param {Status} status */
function showSnippets({ endpoint, snippets }) {
  const list = find("#snippets");
  find("#connect").hidden = !endpoint;
  if (!endpoint || list.dataset.endpoint === endpoint) return;
  list.dataset.endpoint = endpoint;
  list.replaceChildren(...snippets.map(snippetRow));
}

/** @returns {Promise<Status | undefined>} */
async function fetchStatus() {
  try {
    const reply = await fetch("status", { signal: AbortSignal.timeout(TIMEOUT_MS) });
    return await reply.json();
  } catch {
    return undefined;
  }
}

async function refresh() {
  const status = await fetchStatus();
  find("main").classList.toggle("stale", !status);
  if (!status) return showHealth("Unreachable", "down", "The gateway doesn't answer. This is what it last said.");
  showSummary(status);
  showPlots(status.activity);
  showServers(status.servers);
  showCatalog(status.servers);
  showSnippets(status);
}

for (;;) {
  await refresh();
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  // A hidden tab gets no frames, and so asks for nothing.
  await new Promise(requestAnimationFrame);
}
