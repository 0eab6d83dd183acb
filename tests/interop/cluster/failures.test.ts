// Replicas and a store that fail. The tests mostly wait for leases, so they run side by side.

import assert from "node:assert/strict";
import { once } from "node:events";
import { suite, test } from "node:test";
import { eventually } from "../poll.ts";
import { Client } from "./client.ts";
import { count, ping, stage, text } from "./stage.ts";

suite("failures", { concurrency: true }, () => {
  test("one replica takes over from one that is killed", async (test) => {
    const [fleet, ledger] = await stage(test);
    const [a, b, c] = fleet.replicas;
    const [client, unopened, withChild] = await Promise.all([a, a, a].map((door) => Client.legacy(door)));
    const modern = Client.modern();
    const [own, moderns] = [await client.note(b), await modern.note(a)];
    assert.deepEqual([await count(withChild, b), await count(modern, b)], ["1", "1"]);
    const started = Promise.all(["plain", "streamed"].map((token) => once(ledger.events, token)));
    const cutOff = [{ token: "plain" }, { token: "streamed", log: "info" }].map((args) =>
      client.call(b, "legacy__note", { ...args, hold: true }),
    );
    await started;
    await a.program.stop("SIGKILL");
    const killed = Date.now();
    for (const reply of await Promise.all(cutOff)) assert.equal(reply.error?.data?.mayHaveRun, true);

    // A new replica at the same address is not the old one.
    await a.start();
    const receipts = await Promise.all([a, b, c, fleet, b, c].map((door) => client.note(door)));
    test.diagnostic(`taken over after ${Date.now() - killed} ms`);
    assert.deepEqual(new Set(receipts.map(({ session }) => session)), new Set([own.session]));
    const held = await Promise.all([a, b, c].map((replica) => replica.metric("trunkline_sessions")));
    assert.deepEqual(held.sort(), [0, 0, 1]);
    await unopened.note(c);
    assert.deepEqual([await ping(withChild, b), await ping(withChild, c)], [404, 404]);
    assert.equal((await modern.note(c)).session, moderns.session);
    assert.match((await count(modern, b)) ?? "", /state was reset; not run/);
    assert.equal(await count(modern, b), "1");
  });

  test("a replica that was paused stops serving what it lost", async (test) => {
    const [fleet, ledger] = await stage(test);
    const [a, b, c] = fleet.replicas;
    const clients = await Promise.all([a, a, a, a].map((door) => Client.legacy(door)));
    const [moved, deleted, withChild, untouched] = clients;
    const [own, kept] = [await moved.note(b), await untouched.note(b)];
    assert.equal(await count(withChild, b), "1");
    const stream = await moved.fetch(b, "GET");
    const started = once(ledger.events, "frozen");
    const frozen = moved.call(b, "legacy__note", { token: "frozen", hold: true });
    await started;
    a.program.child.kill("SIGSTOP");
    const paused = Date.now();
    const queued = moved.note(a);
    assert.equal((await moved.note(c)).session, own.session);
    test.diagnostic(`taken over after ${Date.now() - paused} ms`);
    assert.match(text(await frozen) ?? "", /may have run/);
    await stream.text();
    assert.equal((await deleted.fetch(c, "DELETE")).status, 200);
    assert.equal(await ping(withChild, c), 404);

    a.program.child.kill("SIGCONT");
    assert.equal((await queued).session, own.session);
    assert.deepEqual([await ping(deleted, a), await ping(withChild, a)], [404, 404]);
    await eventually(async () => assert.equal(await a.metric("trunkline_sessions"), 1));
    assert.equal((await untouched.note(c)).session, kept.session);
    assert.equal((await moved.note(a)).session, own.session);
    assert.equal(await c.metric("trunkline_sessions"), 1);
    assert.equal(await a.metric('trunkline_cluster_events_total{event="lost"}'), 3);
  });

  test("replicas serve on while the store is down, and register when it is back empty", async (test) => {
    const [fleet] = await stage(test);
    const [a, b, c] = fleet.replicas;
    const [client, modern] = [await Client.legacy(a), Client.modern()];
    const [own, moderns] = [await client.note(a), await modern.note(a)];
    await fleet.store.stop("SIGKILL");

    assert.equal(await ping(client, b), 503);
    assert.equal((await modern.call(b, "legacy__note")).status, 503);
    assert.equal((await client.note(a)).session, own.session);
    assert.equal((await modern.note(a)).session, moderns.session);
    await modern.note(b, {}, "modern");
    assert.ok((await modern.request(b, "tools/list")).result);
    const newcomer = await Client.legacy(b);
    const newcomers = await newcomer.note(b);

    await fleet.startStore();
    const statuses = new Set<number>();
    await eventually(async () => assert.ok(statuses.add(await ping(client, c)).has(200)));
    assert.ok(!statuses.has(404));
    assert.equal((await modern.note(c)).session, moderns.session);
    await eventually(async () => assert.equal(fleet.entries().length, 3));
    await b.program.stop("SIGKILL");
    assert.equal((await newcomer.note(c)).session, newcomers.session);
  });

  test("a store that hangs costs no session", async (test) => {
    const [fleet] = await stage(test, {}, 2);
    const [a, b] = fleet.replicas;
    const client = await Client.legacy(a);
    fleet.store.child.kill("SIGSTOP");
    assert.equal(await ping(client, b), 503);
    const { session } = await client.note(a);
    fleet.store.child.kill("SIGCONT");
    await eventually(async () => assert.equal(await ping(client, b), 200));
    assert.equal((await client.note(b)).session, session);
  });

  test("a replica that answers keeps its sessions without a lease", async (test) => {
    const [fleet] = await stage(test, {}, 2);
    const [a, b] = fleet.replicas;
    fleet.ask("ACL", "SETUSER", "a", "on", ">password-of-a", "~*", "+@all");
    await a.program.stop();
    await a.start({ cluster: { store: `redis://a:password-of-a@127.0.0.1:${fleet.storePort}` } });
    const client = await Client.legacy(a);
    assert.equal(await count(client, a), "1");
    fleet.ask("ACL", "DELUSER", "a");
    await eventually(async () => assert.equal(fleet.ask("ZCARD", "trunkline:1:members:all"), "1"));
    assert.deepEqual([await count(client, b), await count(client, a)], ["2", "3"]);
  });
});
