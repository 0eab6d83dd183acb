// A server that refuses the legacy era, with one tool that asks the user.

import { McpServer, acceptedContent, inputRequired } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

const question = inputRequired.elicit({
  message: "Who is there?",
  requestedSchema: { type: "object", properties: { name: { type: "string" } } },
});

function create(): McpServer {
  const server = new McpServer({ name: "modern", version: "1.0.0" });
  server.registerTool("welcome", { description: "Welcomes the user by name" }, (context) => {
    const visitor = acceptedContent(context.mcpReq.inputResponses, "visitor");
    if (!visitor) return inputRequired({ inputRequests: { visitor: question } });
    return { content: [{ type: "text", text: `Welcome, ${visitor.name}` }] };
  });
  return server;
}

serveStdio(create, { legacy: "reject" });
