// A 2026-07-28 client uses the Spring server, which speaks only the earlier revisions.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, before, suite, test } from "node:test";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const timeout = 120_000;
const client = new Client(
  { name: "modern", version: "1" },
  {
    capabilities: { elicitation: { form: {} }, sampling: {}, roots: {} },
    versionNegotiation: { mode: { pin: "2026-07-28" } },
  },
);

before(() => client.connect(new StreamableHTTPClientTransport(new URL(`${process.env.GATEWAY_URL}/mcp`))));
after(() => client.close());

async function assertReplies(name: string, args: Record<string, string>, text: string) {
  const { content } = await client.callTool({ name, arguments: args }, { timeout });
  assert.deepEqual(content, [{ type: "text", text }]);
}

for (const server of ["stdio", "sse", "streamable", "stateless"]) {
  test(`${server}: returns structured content`, async () => {
    const result = await client.callTool({ name: `${server}__getForecast`, arguments: { city: "北京" } }, { timeout });
    assert.deepEqual(result.structuredContent, { city: "北京", sky: "晴 🌤", celsius: 21 });
  });
}

for (const server of ["stdio", "sse", "streamable"]) {
  suite(server, () => {
    test("completes two elicitations, and the tool runs once", async () => {
      const choices: Record<string, string> = { "去哪里？": "北海", "坐哪里？": "过道" };
      client.setRequestHandler("elicitation/create", ({ params }) => ({
        action: "accept",
        content: { choice: choices[params.message] },
      }));
      await assertReplies(`${server}__bookTrip`, { order: randomUUID() }, "北海，过道，第1次");
    });

    test("declines an elicitation", async () => {
      client.setRequestHandler("elicitation/create", () => ({ action: "decline" }));
      await assertReplies(`${server}__bookTrip`, { order: randomUUID() }, "未预订：DECLINE");
    });

    test("answers sampling", async () => {
      client.setRequestHandler("sampling/createMessage", ({ params }) => {
        assert.deepEqual(params.messages, [{ role: "user", content: { type: "text", text: "秋月" } }]);
        return { role: "assistant", model: "none", content: { type: "text", text: "咏秋月" } };
      });
      await assertReplies(`${server}__writePoem`, { topic: "秋月" }, "咏秋月");
    });

    test("answers roots", async () => {
      client.setRequestHandler("roots/list", () => ({ roots: [{ uri: "file:///modern" }] }));
      await assertReplies(`${server}__listRoots`, {}, "file:///modern");
    });

    test("gets progress from a tool that pings, though its revision has no ping", async () => {
      const steps: unknown[] = [];
      const { content } = await client.callTool(
        { name: `${server}__inspect`, arguments: { station: "北站" } },
        { timeout, onprogress: (step) => steps.push(step.message) },
      );
      assert.deepEqual(content, [{ type: "text", text: "北站正常" }]);
      assert.deepEqual(steps, ["一半", "完成"]);
    });
  });
}
