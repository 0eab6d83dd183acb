// The TypeScript SDK 2.x, pinned to one era.

import assert from "node:assert/strict";
import {
  Client,
  SSEClientTransport,
  StreamableHTTPClientTransport,
  type Transport,
} from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { answers, args, capabilities, follow, identity, target, transport, version } from "./plan.ts";

function open(): Transport {
  if (transport === "stdio") return new StdioClientTransport({ command: target, args });
  if (transport === "sse") return new SSEClientTransport(new URL(target));
  return new StreamableHTTPClientTransport(new URL(target));
}

const mode = version < "2026-07-28" ? "legacy" : { pin: version };
const client = new Client(identity, { capabilities, versionNegotiation: { mode } });
client.setRequestHandler("elicitation/create", () => answers.elicitation);
client.setRequestHandler("sampling/createMessage", () => answers.sampling);
client.setRequestHandler("roots/list", () => answers.roots);

await client.connect(open());
try {
  assert.equal(client.getNegotiatedProtocolVersion(), version);
  await follow(client);
} finally {
  await client.close();
}
