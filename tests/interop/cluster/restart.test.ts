// Replicas that leave in good order.

import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { eventually } from "../poll.ts";
import { Client, events } from "./client.ts";
import { count, ping, stage } from "./stage.ts";

const SECRETS = {
  secret: "the second secret, which is being rolled out",
  previousSecrets: ["the first secret, which every replica has"],
};

test("a rolling restart under load loses no session and fails no call", async (test) => {
  const [fleet, ledger] = await stage(test);
  const legacy = await Promise.all(Array.from({ length: 9 }, () => Client.legacy(fleet)));
  const idle = await Client.legacy(fleet);
  const before = await idle.note(fleet);
  const failures: unknown[] = [];
  let isRolling = true;
  const repeat = async (step: (round: number) => Promise<unknown>): Promise<void> => {
    for (let round = 1; isRolling && round < 100_000; round++) await step(round).catch((error) => failures.push(error));
  };
  // Two calls overlap on each owner, and some ask a question.
  const work = async (client: Client): Promise<unknown> => {
    const { session } = await client.note(fleet);
    const step = async (round: number): Promise<void> => {
      const receipt = await client.note(fleet, { ms: 10 + (round % 5) * 20, ask: round % 4 === 0 });
      assert.equal(receipt.session, session);
    };
    return Promise.all([repeat(step), repeat(step)]);
  };
  const stateless = Client.modern();
  const load = Promise.all([
    ...[...legacy, Client.modern(), Client.modern(), Client.modern()].map(work),
    repeat(() => stateless.note(fleet, { ms: 10 }, "modern")),
    repeat(async () => {
      const visitor = await Client.legacy(fleet);
      await visitor.note(fleet, { ms: 10 });
      assert.equal((await visitor.fetch(fleet, "DELETE")).status, 200);
    }),
  ]);
  const moreCalls = (): Promise<void> => {
    const wanted = ledger.runs.size + 100;
    return eventually(async () => assert.ok(ledger.runs.size >= wanted));
  };
  try {
    for (const replica of fleet.replicas) {
      await moreCalls();
      await replica.program.stop();
      await replica.start();
    }
    await moreCalls();
  } finally {
    isRolling = false;
    await load;
  }
  test.diagnostic(`${ledger.runs.size} calls`);
  assert.deepEqual(failures.map(String), []);
  const after = await idle.note(fleet);
  assert.deepEqual([after.session, after.count], [before.session, 2]);
});

test("a hand-over waits for the call in flight, and keeps the level and subscriptions", async (test) => {
  const [fleet, ledger] = await stage(test);
  const [a, b, c] = fleet.replicas;
  const [client, withChild] = [await Client.legacy(a), await Client.legacy(a)];
  assert.equal(await count(withChild, b), "1");
  await client.request(b, "logging/setLevel", { level: "error" });
  await client.request(c, "resources/subscribe", { uri: "legacy+x://y" });
  const stream = await client.fetch(b, "GET");
  const started = once(ledger.events, "slow");
  const slow = client.note(b, { token: "slow", hold: true, ask: true }, "legacy", c);
  await started;
  const stopped = a.program.stop();
  await eventually(async () => assert.equal((await fetch(`${a.admin}/readyz`)).status, 503));
  await client.note(c);
  ledger.events.emit("release slow");
  const first = await slow;
  await Promise.all([stopped, stream.text()]);

  const again = events(await client.fetch(c, "GET"));
  await client.request(b, "ping");
  await eventually(async () => assert.ok(ledger.sessions.get(first.session)?.stream));
  ledger.update(first.session, "x://y");
  for await (const event of again) if (event.params?.uri === "legacy+x://y") break;
  assert.deepEqual((await client.note(b, { log: "info" })).before, []);
  const second = await client.note(b, { ask: true });
  assert.equal(second.session, first.session);
  assert.notEqual(second.before[0].id, first.before[0].id);
  assert.notEqual(second.before[0].eventId, first.before[0].eventId);
  assert.equal(await ping(withChild, b), 404);
});

test("sessions outlive a change of secret, and every replica leaving at once", async (test) => {
  const [fleet] = await stage(test, {}, 2);
  const [a, b] = fleet.replicas;
  const client = await Client.legacy(a);
  const { session } = await client.note(b);
  await a.program.stop();
  await a.start(SECRETS);
  assert.equal((await client.note(a)).session, session);
  assert.equal((await client.note(b)).session, session, "through a replica that has only the old secret");
  await Promise.all([a.program.stop(), b.program.stop()]);
  await b.start({ secret: SECRETS.secret });
  assert.equal((await client.note(b)).session, session);
});
