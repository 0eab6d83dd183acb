// The TypeScript SDK 1.x, which has the legacy era only, and takes that era's tasks.

import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { takeResult } from "@modelcontextprotocol/sdk/shared/responseMessage.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import * as types from "@modelcontextprotocol/sdk/types.js";
import { answers, args, capabilities, follow, identity, target, transport, version } from "./plan.ts";

function open(): Transport {
  if (transport === "stdio") return new StdioClientTransport({ command: target, args });
  if (transport === "sse") return new SSEClientTransport(new URL(target));
  return new StreamableHTTPClientTransport(new URL(target));
}

const client = new Client(identity, { capabilities: { ...capabilities, tasks: {} } });
client.setRequestHandler(types.ElicitRequestSchema, () => answers.elicitation);
client.setRequestHandler(types.CreateMessageRequestSchema, () => answers.sampling);
client.setRequestHandler(types.ListRootsRequestSchema, () => answers.roots);

assert.equal(version, types.LATEST_PROTOCOL_VERSION);
await client.connect(open());
try {
  assert(client.getServerCapabilities()?.tasks?.requests?.tools?.call, "tasks are not offered");
  await follow({
    listTools: () => client.listTools(),
    // This makes a task of each call whose tool is listed as taking one.
    callTool: (call, options) =>
      takeResult(client.experimental.tasks.callToolStream(call, types.CallToolResultSchema, options)),
  });
} finally {
  await client.close();
}
