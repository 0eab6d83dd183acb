// Any replica takes any request.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import type { ServerResponse } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { setDefaultCACertificates } from "node:tls";
import { eventually } from "../poll.ts";
import { Client, events } from "./client.ts";
import { count, ping, stage, text } from "./stage.ts";

test("forwarding", async (test) => {
  const [fleet, ledger] = await stage(test);
  const [a, b, c] = fleet.replicas;

  await test.test("a session's POST, GET and DELETE", async () => {
    const client = await Client.legacy(a);
    const first = await client.note(b, { ask: true }, "legacy", c);
    assert.equal((await client.note(c)).session, first.session);
    assert.deepEqual([await count(client, c), await count(client, b)], ["1", "2"]);
    assert.ok((await client.request(c, "resources/subscribe", { uri: "legacy+x://y" })).result);
    const stream = events(await client.fetch(b, "GET"));
    ledger.update(first.session, "x://y");
    assert.equal((await stream.next()).value.params.uri, "legacy+x://y");
    assert.equal(fleet.entries().length, 1);
    assert.equal((await client.fetch(c, "DELETE")).status, 200);
    assert.ok((await stream.next()).done);
    assert.deepEqual(fleet.entries(), []);
    assert.deepEqual(await Promise.all([a, b, c].map((door) => ping(client, door))), [404, 404, 404]);
    await eventually(async () => assert.ok(!ledger.sessions.has(first.session)));
  });

  await test.test("an HTTP+SSE message", async () => {
    const stream = events(await fetch(`${a.url}/sse`));
    const path = (await stream.next()).value.method;
    const body = JSON.stringify({ jsonrpc: "2.0", id: 7, method: "ping" });
    assert.equal((await fetch(b.url + path, { method: "POST", body })).status, 202);
    assert.equal((await stream.next()).value.id, 7);
    await stream.return(null);
  });

  await test.test("a sessionless owner's links, parked call and task", async () => {
    const [client, other] = [Client.modern(), Client.modern()];
    assert.deepEqual([await count(client, a), await count(client, b), await count(other, b)], ["1", "2", "1"]);
    await client.note(b, { ask: true }, "legacy", c);
    const tasked = Client.modern({ extensions: { "io.modelcontextprotocol/tasks": {} } });
    const taskId = (await tasked.call(a, "child__task", { gate: "shut" })).result?.taskId;
    assert.equal((await tasked.request(b, "tasks/get", { taskId })).result?.status, "working");
  });

  await test.test("first calls that race agree on one holder", async () => {
    const client = Client.modern();
    const receipts = await Promise.all([a, b, c, a, b, c].map((door) => client.note(door)));
    assert.equal(new Set(receipts.map(({ session }) => session)).size, 1);
  });

  await test.test("a modern client that leaves cancels its forwarded call", async () => {
    const [client, leaving] = [Client.modern(), new AbortController()];
    await client.note(a);
    client.signal = leaving.signal;
    const started = once(ledger.events, "left");
    const call = assert.rejects(client.note(b, { token: "left", hold: true }));
    const closed = once((await started)[0] as ServerResponse, "close");
    leaving.abort();
    await Promise.all([call, closed]);
  });

  await test.test("a stateless call leaves nothing in the store", async () => {
    const [client, before] = [Client.modern(), new Set(fleet.entries())];
    for (const door of [a, b, c]) await client.note(door, {}, "modern");
    assert.deepEqual(fleet.entries().filter((name) => !before.has(name)), []);
  });

  await test.test("a client can't pose as a replica", async () => {
    const client = await Client.legacy(a);
    client.headers["trunkline-hop"] = "0".repeat(32);
    assert.deepEqual([await ping(client, a), await ping(client, b)], [421, 421]);
  });

  await test.test("the store shows no session id, and everything in it expires", async () => {
    const client = await Client.legacy(a);
    const ids = [client.headers["mcp-session-id"], (await client.note(a)).session];
    const contents = fleet.entries().map((name) => name + fleet.ask("HGETALL", name));
    assert.ok(ids.every((id) => !contents.join().includes(id)));
    const [, keys, expiring] = /keys=(\d+),expires=(\d+)/.exec(fleet.ask("INFO", "keyspace")) ?? [];
    assert.ok(keys && keys === expiring);
  });
});

test("a session is its principal's on every replica, and a rate limit is shared", async (test) => {
  const keys = { ann: "ann-0123456789abcdef", bob: "bob-0123456789abcdef" };
  const [fleet] = await stage(test, { auth: { apiKeys: keys }, rateLimit: { requests: 5, per: "1h" } });
  const [a, b] = fleet.replicas;
  const ann = await Client.legacy(a, { authorization: `Bearer ${keys.ann}` });
  await ann.note(b);
  const bob = new Client();
  Object.assign(bob.headers, ann.headers, { authorization: `Bearer ${keys.bob}` });
  assert.deepEqual([await ping(bob, a), await ping(bob, b)], [404, 404]);

  const caller = Client.modern();
  caller.headers.authorization = `Bearer ${keys.bob}`;
  let tokens = 0;
  const admitted = async (): Promise<number> => {
    const call = () => caller.call(fleet, "modern__note", { token: `rate-${tokens++}` });
    const statuses = (await Promise.all(Array.from({ length: 30 }, call))).map(({ status }) => status);
    assert.deepEqual(new Set(statuses), new Set([200, 429]));
    return statuses.filter((status) => status === 200).length;
  };
  assert.equal(await admitted(), 5);
  await fleet.store.stop("SIGKILL");
  assert.equal(await admitted(), 15, "each replica limits by itself");
});

test("a stateless gateway's legacy callers keep their links", async (test) => {
  const [fleet] = await stage(test, { stateless: true }, 2);
  const [a, b] = fleet.replicas;
  const client = await Client.legacy(a, { "trunkline-scope": "one" });
  assert.deepEqual([await count(client, a), await count(client, b)], ["1", "2"]);
});

test("the hop works over TLS, from a listener on every address", async (test) => {
  const [fleet] = await stage(test, {}, 2);
  const [a, b] = fleet.replicas;
  const tls = { cert: join(fleet.folder, "cert.pem"), key: join(fleet.folder, "key.pem") };
  const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost";
  execFileSync("openssl", [...request.split(" "), "-keyout", tls.key, "-out", tls.cert], { stdio: "pipe" });
  setDefaultCACertificates([readFileSync(tls.cert, "utf8")]);
  const key = "ann-0123456789abcdef";
  for (const replica of [a, b]) {
    await replica.program.stop("SIGKILL");
    await replica.start({ tls, listen: "0.0.0.0:0", auth: { apiKeys: { ann: key } } });
    replica.url = `https://localhost:${new URL(replica.url).port}`;
  }
  const client = await Client.legacy(a, { authorization: `Bearer ${key}` });
  assert.equal(text(await client.call(b, "child__echo", { text: "far" })), "far");
});
