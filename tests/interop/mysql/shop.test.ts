import assert from "node:assert/strict";
import { after, before, suite, test } from "node:test";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

for (const [era, mode] of Object.entries({ legacy: "legacy", modern: { pin: "2026-07-28" } } as const)) {
  suite(`a ${era} client`, () => {
    const client = new Client({ name: era, version: "1" }, { versionNegotiation: { mode } });
    before(() => client.connect(new StreamableHTTPClientTransport(new URL(`${process.env.GATEWAY_URL}/mcp`))));
    after(() => client.close());

    async function call(tool: string, args: Record<string, string>) {
      const { content, isError } = await client.callTool({ name: `mysql__${tool}`, arguments: args });
      assert(content[0].type === "text");
      return { text: content[0].text, isError };
    }

    async function rows(tool: string, args: Record<string, string> = {}) {
      const { text, isError } = await call(tool, args);
      assert(!isError, text);
      return JSON.parse(text);
    }

    test("finds the table", async () => {
      assert.deepEqual(await rows("list_tables"), [{ Tables_in_shop: "teas", Table_type: "BASE TABLE" }]);
    });

    test("lists the server's tools", async () => {
      const { tools } = await client.listTools();
      assert.deepEqual(
        tools.map((tool) => tool.name).sort(),
        ["describe_table", "execute_query", "list_databases", "list_tables"].map((name) => `mysql__${name}`),
      );
    });

    test("reads rows with their text and digits intact", async () => {
      assert.deepEqual(await rows("execute_query", { query: "SELECT * FROM teas\nWHERE name <> '龙井' ORDER BY id" }), [
        { id: "2", name: 'Earl "Grey"', price: "12.00" },
        { id: "9007199254740993", name: "普洱 🍵", price: "120.00" },
      ]);
    });

    test("gets its own answer to each of many queries at once", async () => {
      const factors = Array.from({ length: 20 }, (_, index) => index);
      const answers = await Promise.all(
        factors.map((factor) => rows("execute_query", { query: `SELECT COUNT(*) * ${factor} AS total FROM teas` })),
      );
      assert.deepEqual(
        answers.map(([row]) => Number(row.total)),
        factors.map((factor) => 3 * factor),
      );
    });

    test("sees the database's refusal as a tool error", async () => {
      const { text, isError } = await call("execute_query", { query: "SELECT * FROM shop.coffees" });
      assert.equal(isError, true);
      assert.match(text, /Table 'shop.coffees' doesn't exist/);
    });
  });
}
