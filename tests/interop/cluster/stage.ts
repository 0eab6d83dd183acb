// A fleet in front of the ledger and a child process, for the length of one test.

import assert from "node:assert/strict";
import { mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { TestContext } from "node:test";
import type { Client, Door, Reply } from "./client.ts";
import { Fleet, setting } from "./fleet.ts";
import { Ledger } from "./ledger.ts";

export async function stage(test: TestContext, gateway: object = {}, size = 3): Promise<[Fleet, Ledger]> {
  const ledger = await new Ledger().start();
  const home = mkdtempSync(join(setting("WORK"), "mock-"));
  writeFileSync(join(home, "switches.json"), JSON.stringify({ era: "dual" }));
  const child = { command: setting("MOCK"), args: [home] };
  const fleet = await Fleet.start({ mcpServers: { ...ledger.servers, child }, gateway }, size);
  test.after(async () => {
    await fleet.stop();
    ledger.stop();
    assert.deepEqual([...ledger.runs].filter(([, runs]) => runs > 1), [], "calls that ran twice");
    assert.deepEqual(ledger.repeatedIds, [], "request ids that a session saw twice");
  });
  return [fleet, ledger];
}

export function text(reply: Reply): string | undefined {
  return (reply.result?.content as { text: string }[] | undefined)?.[0].text ?? reply.error?.message;
}

/** How many calls the caller's child process has had. */
export async function count(client: Client, door: Door): Promise<string | undefined> {
  return text(await client.call(door, "child__count"));
}

export async function ping(client: Client, door: Door): Promise<number> {
  return (await client.request(door, "ping")).status;
}
