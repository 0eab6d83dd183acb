/** @import { Server } from "./status.js" */
/** @typedef {{kind: string, server: string, name: string, description: string, definition: unknown}} Entry */

import { counted, element, find, setText } from "./dom.js";

const PAGE = 25;
const KINDS = /** @type {const} */ (["tool", "prompt", "resource", "template"]);

const search = /** @type {HTMLInputElement} */ (find("#search"));
const kindFilter = /** @type {HTMLSelectElement} */ (find("#kind"));

/** @type {Entry[]} */
let entries = [];
let shown = PAGE;

// A definition is whatever a server sent, so no field's type is taken for granted.

/**
 * @param {unknown} value
 * @returns {Record<string, unknown>}
 */
const fields = (value) => (typeof value === "object" ? { ...value } : {});

/**
 * @param {unknown} value
 * @returns {unknown[]}
 */
const list = (value) => (Array.isArray(value) ? value : [value]);

/**
 * @param {unknown} value
 * @returns {string}
 */
const text = (value) => (typeof value === "string" ? value : "");

/**
 * A tool's input properties, or a prompt's arguments.
 * @param {unknown} definition
 * @returns {Record<string, unknown>[]}
 */
function parameters(definition) {
  const { inputSchema, arguments: declared } = fields(definition);
  if (Array.isArray(declared)) return declared.map(fields);
  const { properties, required } = fields(inputSchema);
  return Object.entries(fields(properties)).map(([name, schema]) => ({
    ...fields(schema),
    name,
    required: list(required).includes(name),
  }));
}

/**
 * @param {Entry} entry
 * @returns {HTMLElement}
 */
function definitionOf({ description, definition }) {
  const terms = parameters(definition).flatMap((parameter) => {
    const traits = [list(parameter.type).map(text).join(" | "), parameter.required ? "required" : "optional"];
    const name = element("code", "", text(parameter.name));
    return [
      element("dt", "", name, " ", element("span", "kind", traits.filter(Boolean).join(", "))),
      element("dd", "", text(parameter.description)),
    ];
  });
  const prose = element("div", "", element("p", "", description), element("dl", "", ...terms));
  const source = element("pre", "", JSON.stringify(definition, null, 2));
  source.tabIndex = 0;
  return element("div", "definition", prose, source);
}

/**
 * @param {Entry} entry
 * @returns {HTMLElement}
 */
function row(entry) {
  const { name, description, kind, server } = entry;
  const parts = [element("code", "", name), element("span", "gist", description), element("span", "kind", `${server} · ${kind}`)];
  const details = element("details", "entry", element("summary", "", ...parts));
  details.addEventListener("toggle", () => details.append(definitionOf(entry)), { once: true });
  return details;
}

/** @param {number} kept The number of rows that stay as they are. */
function showMatches(kept) {
  const words = search.value.toLowerCase().split(/\s+/);
  const matches = entries.filter(({ kind, server, name, description }) => {
    const haystack = `${server} ${name} ${description}`.toLowerCase();
    return ["", kind].includes(kindFilter.value) && words.every((word) => haystack.includes(word));
  });
  if (kept === 0) find("#entries").replaceChildren();
  find("#entries").append(...matches.slice(kept, shown).map(row));
  find("#more").hidden = matches.length <= shown;
  const total = counted(entries.length, "item");
  setText(find("#match-count"), matches.length === entries.length ? total : `${matches.length} of ${total}`);
}

/** @param {Server[]} servers */
export function showCatalog(servers) {
  const current = servers.flatMap((server) =>
    KINDS.flatMap((kind) =>
      server[`${kind}s`].map((definition) => {
        const { uri, uriTemplate, name, description } = fields(definition);
        return { kind, server: server.name, name: text(uri ?? uriTemplate ?? name), description: text(description), definition };
      }),
    ),
  );
  if (JSON.stringify(current) === JSON.stringify(entries)) return;
  entries = current;
  showMatches(0);
}

search.oninput = kindFilter.oninput = () => {
  shown = PAGE;
  showMatches(0);
};

find("#more").onclick = () => {
  const kept = shown;
  shown += 4 * PAGE;
  showMatches(kept);
  find("summary", find("#entries").children[kept]).focus();
};

document.onkeydown = (event) => {
  if (event.key !== "/" || event.target === search) return;
  event.preventDefault();
  search.focus();
};

showMatches(0);
