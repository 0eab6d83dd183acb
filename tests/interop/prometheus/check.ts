// Usage: check.ts ENDPOINT ADMIN_URL PROMETHEUS_URL CONFIG GATEWAY_PID

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { appendFileSync, readFileSync } from "node:fs";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { eventually } from "../poll.ts";

interface Dashboard {
  panels: { title: string; targets?: { expr: string }[] }[];
}
interface Rule {
  name: string;
  query: string;
  health: string;
  state: string;
}

const [endpoint, admin, prometheus, config, gateway] = process.argv.slice(2);
/** Figures that this load leaves at zero, or may at the moment of a scrape. They must still have data. */
const MAY_BE_ZERO = /trunkline_(withheld_tools|parked_calls|calls_in_flight)/;

async function connect(): Promise<[Client, StreamableHTTPClientTransport]> {
  const requestInit = { headers: { Authorization: "Bearer key-of-the-load" } };
  const transport = new StreamableHTTPClientTransport(new URL(endpoint), { requestInit });
  const client = new Client({ name: "load", version: "1" });
  await client.connect(transport);
  return [client, transport];
}

/** One session's worth of everything that the dashboard shows. */
async function load(): Promise<void> {
  const [client, transport] = await connect();
  await Promise.all([client.listTools(), client.listTools()]);
  await Promise.all(Array.from({ length: 20 }, () => client.callTool({ name: "steady__test_simple_text" })));
  assert.ok((await client.callTool({ name: "steady__test_error_handling" })).isError);
  await assert.rejects(client.callTool({ name: "crashing__crash" }));
  await client.callTool({ name: "crashing__echo" }).catch(() => "It may be waiting to be restarted.");
  await transport.terminateSession();
  await client.close();
  assert.equal((await fetch(endpoint, { method: "POST" })).status, 401);
}

async function api<T>(path: string, query: Record<string, string> = {}): Promise<T> {
  const reply = await fetch(`${prometheus}/api/v1/${path}?${new URLSearchParams(query)}`);
  const body = (await reply.json()) as { status: string; error?: string; data: T };
  assert.equal(body.status, "success", `${body.error}: ${query.query}`);
  return body.data;
}

async function values(expression: string): Promise<number[]> {
  const query = expression.replaceAll(/\$(job|server)/g, ".*").replaceAll("$__rate_interval", "5m");
  const { result } = await api<{ result: { value: [number, string] }[] }>("query", { query });
  return result.map(({ value }) => Number(value[1]));
}

async function rules(): Promise<Rule[]> {
  return (await api<{ groups: { rules: Rule[] }[] }>("rules")).groups.flatMap((group) => group.rules);
}

async function assertRaised(...names: string[]): Promise<void> {
  const raised = (await rules()).filter(({ state }) => state !== "inactive").map(({ name }) => name);
  for (const name of names) assert.ok(raised.includes(name), `${name} is not among ${raised}`);
}

const dashboard = new URL("../../../deploy/monitoring/dashboard.json", import.meta.url);
const { panels } = JSON.parse(readFileSync(dashboard, "utf8")) as Dashboard;
const queries = panels.flatMap(({ title, targets = [] }) => targets.map(({ expr }) => ({ title, expr })));

const [resident] = await connect();
await resident.callTool({ name: "steady__test_simple_text" });
await eventually(async () => assert.deepEqual(await values("trunkline_last_reload_failed"), [0]));
appendFileSync(config, "  noSuchKey: true\n");

await eventually(async () => {
  await load();
  for (const { title, expr } of queries) {
    const moved = (await values(expr)).some((value) => (MAY_BE_ZERO.test(expr) ? value >= 0 : value > 0));
    assert.ok(moved, `no data for "${title}": ${expr}`);
  }
  await assertRaised("TrunklineServerDown", "TrunklineServerRestarting", "TrunklineCallsFailing", "TrunklineReloadFailed");
});
console.log(`ok: all ${queries.length} dashboard queries return data`);

// A misspelt metric evaluates too, to nothing, so each name is looked up.
const scraped = await api<string[]>("label/__name__/values");
for (const { name, query, health } of await rules()) {
  assert.equal(health, "ok", name);
  for (const [metric] of query.matchAll(/\b(mcp|trunkline|process)_\w+/g)) {
    assert.ok(scraped.includes(metric), `${name} reads ${metric}, which the gateway doesn't report`);
  }
}
console.log("ok: every alert evaluates, on metrics that exist");

execFileSync("promtool", ["check", "metrics"], { input: await (await fetch(`${admin}/metrics`)).text() });
console.log("ok: promtool accepts the metrics");

await resident.close();
process.kill(Number(gateway));
await eventually(() => assertRaised("TrunklineDown"));
console.log("ok: a gateway that stops raises its alert");
