// Makes the gateway the client that a scenario judges. The SDK client in front of it is always a
// legacy one on stdio, so every header, `_meta` field and retry that the scenario sees is the
// gateway's own work.

import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ElicitRequestSchema, type Tool } from "@modelcontextprotocol/sdk/types.js";

interface ToolCall {
  name: string;
  arguments?: Record<string, unknown>;
}

export const trunkline = process.env.TRUNKLINE ?? "trunkline";
export const scenario = process.env.MCP_CONFORMANCE_SCENARIO;
/** What the scenario tells its client, such as calls to make or credentials to use. */
export const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");

/** Writes a configuration whose one server, `scenario`, is the scenario's, and returns its path. */
export function configure(server: object = {}, gateway: object = {}): string {
  const url = process.argv.at(-1);
  const modern = (process.env.MCP_CONFORMANCE_PROTOCOL_VERSION ?? "") >= "2026-07-28";
  const protocol = modern ? "modern" : "legacy";
  const mcpServers = { scenario: { url, protocol, prefix: "", ...server } };
  const path = join(mkdtempSync(join(tmpdir(), "driver-")), "trunkline.json");
  writeFileSync(path, JSON.stringify({ mcpServers, gateway }));
  return path;
}

/** Serves the configuration, and uses every tool, resource and prompt that it offers. */
export async function exercise(config: string): Promise<void> {
  const capabilities = { elicitation: { form: { applyDefaults: true } } };
  const client = new Client({ name: "driver", version: "1.0.0" }, { capabilities });
  client.setRequestHandler(ElicitRequestSchema, () => ({ action: "accept", content: {} }));
  const args = ["serve", "--stdio", "--config", config];
  await client.connect(new StdioClientTransport({ command: trunkline, args }));
  try {
    const { tools } = await client.listTools();
    for (const call of callsFor(tools)) await client.callTool(call);
    const { resources } = await client.listResources();
    for (const { uri } of resources) await client.readResource({ uri });
    const { prompts } = await client.listPrompts();
    for (const { name } of prompts) await client.getPrompt({ name });
  } finally {
    await client.close();
  }
}

function callsFor(tools: Tool[]): ToolCall[] {
  switch (scenario) {
    case "json-schema-ref-no-deref":
      return []; // Its server lists a tool, but takes no calls.
    case "json-schema-2020-12-preservation": {
      const listed = tools.find(({ name }) => name === "json_schema_2020_12_tool");
      return [{ name: "json_schema_echo", arguments: { schema: listed?.inputSchema } }];
    }
    default:
      return context.toolCalls ?? tools.map(sampleCall);
  }
}

function sampleCall({ name, inputSchema }: Tool): ToolCall {
  const samples = Object.entries(inputSchema.properties ?? {}).map(([key, schema]) => [
    key,
    "type" in schema && schema.type === "number" ? 7 : "seven",
  ]);
  return { name, arguments: Object.fromEntries(samples) };
}
