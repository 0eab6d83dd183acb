/** @import { Server } from "./status.js" */

import { duration, element, find, setText } from "./dom.js";

const table = /** @type {HTMLTableElement} */ (find("#servers table"));
const headings = [...table.querySelectorAll("thead th")].map(({ textContent }) => textContent);
const STATES = { starting: "Starting", up: "Up", down: "Down" };

/**
 * @param {string} name
 * @returns {HTMLElement}
 */
function emptyRows(name) {
  const title = element("th", "", name);
  title.scope = "row";
  const cells = headings.slice(2).map((label) => {
    const cell = element("td", "fact");
    cell.dataset.label = label;
    return cell;
  });
  const stderr = element("details", "", element("summary", "", "Last lines of stderr"), element("pre", ""));
  const remarks = element("td", "", element("p", "error"), element("p", "withheld"), stderr);
  remarks.colSpan = headings.length;
  const facts = element("tr", "facts", title, element("td", "", element("span", "state")), ...cells);
  return element("tbody", "", facts, element("tr", "remarks", remarks));
}

/**
 * @param {HTMLElement} rows
 * @param {Server} server
 */
function fill(rows, server) {
  rows.className = server.state;
  find(".state", rows).className = `state ${server.state}`;
  setText(find(".state", rows), STATES[server.state]);
  const { transport, revision, isolation, tools, links, processes, startupMs } = server;
  const facts = [transport, revision, isolation, tools.length, links, processes, duration(startupMs)];
  rows.querySelectorAll(".fact").forEach((cell, index) => setText(cell, String(facts[index] ?? "–")));

  const { lastError, withheld, lastStderr } = server;
  const hasStderr = Boolean(lastError) && lastStderr.length > 0;
  setText(find(".error", rows), lastError ? `Last error: ${lastError}` : "");
  setText(find(".withheld", rows), withheld.map((tool) => `Withheld: ${tool}`).join("\n"));
  setText(find("pre", rows), lastStderr.join("\n"));
  find("details", rows).hidden = !hasStderr;
  find(".remarks", rows).hidden = !lastError && withheld.length === 0;
}

/**
 * Updates rows in place, so that focus and open details outlast a refresh.
 * @param {Server[]} servers
 */
export function showServers(servers) {
  const names = servers.map(({ name }) => name);
  if (table.dataset.names !== JSON.stringify(names)) {
    table.dataset.names = JSON.stringify(names);
    table.replaceChildren(find("thead", table), ...names.map(emptyRows));
  }
  servers.forEach((server, index) => fill(table.tBodies[index], server));
}
