// What a forwarded call costs, and what sessions and calls ask of the store. Linux only.

import { readdirSync, readFileSync } from "node:fs";
import { Client, type Door } from "./client.ts";
import { Fleet, type Program } from "./fleet.ts";
import { Ledger } from "./ledger.ts";

const ROUNDS = 5;
const CALLS = 1000;
const SESSIONS = 2000;
const AT_ONCE = 8;

function cpuMicroseconds({ child }: Program): number {
  const threads = readdirSync(`/proc/${child.pid}/task`);
  const each = threads.map((id) => parseInt(readFileSync(`/proc/${child.pid}/task/${id}/schedstat`, "utf8")));
  return each.reduce((sum, nanoseconds) => sum + nanoseconds) / 1000;
}

function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
}

async function times(count: number, step: (index: number) => Promise<unknown>): Promise<void> {
  let next = 0;
  const worker = async (): Promise<void> => {
    while (next < count) await step(next++);
  };
  await Promise.all(Array.from({ length: AT_ONCE }, worker));
}

const ledger = await new Ledger().start();
const mcpServers = ledger.servers;
const [fleet, lone] = await Promise.all([
  Fleet.start({ mcpServers }),
  Fleet.start({ mcpServers, gateway: { cluster: undefined } }, 1),
]);
const [a, b, c] = fleet.replicas;
const [single] = lone.replicas;

// The arms take turns, so that the machine's load falls on all alike.
const [held, alone] = [await Client.legacy(a), await Client.legacy(single)];
const arms: [string, Client, Door, Program[]][] = [
  ["one gateway", alone, single, [single.program]],
  ["on the holder", held, a, [a.program]],
  ["forwarded", held, b, [a.program, b.program]],
];
const samples = arms.map(() => ({ cpu: [] as number[], latency: [] as number[] }));
for (let round = 0; round < ROUNDS; round++) {
  for (const [arm, [, client, door, programs]] of arms.entries()) {
    const used = (): number => programs.map(cpuMicroseconds).reduce((sum, one) => sum + one);
    const before = used();
    for (let call = 0; call < CALLS; call++) {
      const began = performance.now();
      await client.note(door);
      samples[arm].latency.push((performance.now() - began) * 1000);
    }
    samples[arm].cpu.push((used() - before) / CALLS);
  }
}
const rows = samples.map(({ cpu, latency }, arm) => ({
  call: arms[arm][0],
  "CPU µs": Math.round(median(cpu)),
  ratio: (median(cpu) / median(samples[0].cpu)).toFixed(2),
  "median latency µs": Math.round(median(latency)),
}));
console.table(rows);

/** Lease renewals go on meanwhile; each is told apart by its one ZADD. */
async function operations(what: string, work: () => Promise<unknown>): Promise<object> {
  fleet.ask("CONFIG", "RESETSTAT");
  const [before, began] = [cpuMicroseconds(fleet.store), performance.now()];
  await work();
  const [cpu, elapsed] = [cpuMicroseconds(fleet.store) - before, performance.now() - began];
  const statistics = fleet.ask("INFO", "commandstats");
  const calls = (name: string): number => Number(new RegExp(`_${name}:calls=(\\d+)`).exec(statistics)?.[1] ?? 0);
  const scripts = calls("evalsha") - calls("zadd");
  return {
    what,
    operations: (scripts / SESSIONS).toFixed(2),
    "store CPU µs each": scripts > 100 ? Math.round(cpu / scripts) : "",
    ms: Math.round(elapsed),
  };
}

const memory = (): number => Number(/used_memory:(\d+)/.exec(fleet.ask("INFO", "memory"))?.[1]);
const clients: Client[] = [];
const each = (step: (client: Client) => Promise<unknown>) => () => times(SESSIONS, (index) => step(clients[index]));
const [empty, stateless] = [memory(), Client.modern()];
const steps = [
  await operations("initialize", () => times(SESSIONS, async () => clients.push(await Client.legacy(a)))),
  await operations("first call to a server", each((client) => client.note(a))),
];
const bytes = Math.round((memory() - empty) / SESSIONS);
steps.push(
  await operations("call on the holder", each((client) => client.note(a))),
  await operations("first call through another replica", each((client) => client.note(b))),
  await operations("next call through that replica", each((client) => client.note(b))),
  await operations("stateless call", each(() => stateless.note(b, {}, "modern"))),
  await operations("hand-over", () => a.program.stop()),
  await operations("takeover", each((client) => client.note(c))),
  await operations("DELETE", each((client) => client.fetch(c, "DELETE"))),
);
console.table(steps);
console.log(`${bytes} bytes in the store for each of ${SESSIONS} sessions with one upstream session`);

await Promise.all([fleet.stop(), lone.stop()]);
ledger.stop();
