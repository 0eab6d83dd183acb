// What both TypeScript clients do: the plan in $PLAN, through the gateway that the command names.
//
//   CLIENT VERSION http|sse URL
//   CLIENT VERSION stdio PROGRAM ARGUMENT...

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";

export interface Call {
  name: string;
  arguments: Record<string, unknown>;
}

interface Step extends Call {
  expect: string;
  progress?: boolean;
}

interface Peer {
  listTools(): Promise<{ tools: { name: string }[] }>;
  callTool(call: Call, options: { onprogress(): void }): Promise<Record<string, unknown>>;
}

const plan = JSON.parse(readFileSync(process.env.PLAN ?? "", "utf8"));
const steps: Step[] = plan.calls;

export const { answers } = plan;
export const [version, transport, target, ...args] = process.argv.slice(2);
export const identity = { name: `typescript-${process.pid}`, version: "1.0.0" };
export const capabilities = { elicitation: {}, sampling: {}, roots: {} };

export async function follow(peer: Peer): Promise<void> {
  await awaitTools(peer);
  for (const { expect, progress, ...call } of steps) {
    let notices = 0;
    const result = await peer.callTool(call, { onprogress: () => notices++ });
    const shown = `${call.name} returned ${JSON.stringify(result)}`;
    assert(!result.isError && JSON.stringify(result.content).includes(expect), shown);
    assert(!progress || notices > 0, `${call.name} reported no progress`);
  }
}

/** A list leaves out a server that is slow to start, so it is asked for again. */
async function awaitTools(peer: Peer): Promise<void> {
  for (let attempt = 0; ; attempt++) {
    const listed = (await peer.listTools()).tools.map(({ name }) => name);
    const missing = steps.map(({ name }) => name).filter((name) => !listed.includes(name));
    if (missing.length === 0) return;
    assert(attempt < 30, `not listed: ${missing}`);
    await setTimeout(1000);
  }
}
