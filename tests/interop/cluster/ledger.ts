// An MCP server that writes down every call: with sessions at /legacy, and stateless at /modern.

import { randomUUID } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import type { Arguments, Message, Receipt } from "./client.ts";

interface Session {
  id: string;
  calls: number;
  requestIds: Set<unknown>;
  subscriptions: Set<string>;
  level?: string;
  stream?: ServerResponse;
}

const TOOLS = [{ name: "note", inputSchema: { type: "object" } }];
const CAPABILITIES = { tools: {}, resources: { subscribe: true }, logging: {} };
const QUESTION = { message: "Who?", requestedSchema: { type: "object", properties: {} } };

function event(response: ServerResponse, message: object): void {
  if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream" });
  response.write(`data: ${JSON.stringify({ jsonrpc: "2.0", ...message })}\n\n`);
}

export class Ledger {
  /** How often each token was run. */
  readonly runs = new Map<string, number>();
  readonly sessions = new Map<string, Session>();
  readonly repeatedIds: unknown[] = [];
  /** Emits each token when its call starts. A call with `hold` waits for "release TOKEN". */
  readonly events = new EventEmitter().setMaxListeners(0);
  url = "";
  private readonly server = createServer((request, response) => void this.serve(request, response));

  async start(): Promise<this> {
    this.server.keepAliveTimeout = 600_000;
    await once(this.server.listen(0, "127.0.0.1"), "listening");
    this.url = `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
    return this;
  }

  get servers(): object {
    return {
      legacy: { url: `${this.url}/legacy`, protocol: "legacy" },
      modern: { url: `${this.url}/modern`, protocol: "modern" },
    };
  }

  stop(): void {
    this.server.close().closeAllConnections();
  }

  /** Tells a session's subscriber, if it has one, that a resource changed. */
  update(id: string, uri: string): void {
    const session = this.sessions.get(id);
    if (session?.stream && session.subscriptions.has(uri)) {
      event(session.stream, { method: "notifications/resources/updated", params: { uri } });
    }
  }

  private async serve(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    const id = request.headers["mcp-session-id"] as string | undefined;
    const session = this.sessions.get(id ?? "");
    if (id && !session) return response.writeHead(404).end();
    if (session && request.method === "DELETE") return this.sessions.delete(session.id) && response.end();
    if (session && request.method === "GET") {
      if (session.stream) return response.writeHead(409).end();
      session.stream = response.on("close", () => delete session.stream);
      return response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
    }
    const message = (await json(request).catch(() => ({}))) as Message;
    if (message.id === undefined || !message.method) {
      this.events.emit(`answer ${message.id}`, message.result);
      return response.writeHead(202).end();
    }
    if (session?.requestIds.has(message.id)) this.repeatedIds.push(message.id);
    session?.requestIds.add(message.id);
    const result = await this.answer(message, session, response);
    const reply = { id: message.id, result: session ? result : { resultType: "complete", ...result } };
    if (!response.headersSent) {
      return response.setHeader("content-type", "application/json").end(JSON.stringify({ jsonrpc: "2.0", ...reply }));
    }
    event(response, reply);
    return response.end();
  }

  private async answer(message: Message, session: Session | undefined, response: ServerResponse): Promise<object> {
    const params = (message.params ?? {}) as { arguments: Arguments; uri: string; level: string };
    switch (message.method) {
      case "initialize": {
        const id = randomUUID();
        this.sessions.set(id, { id, calls: 0, requestIds: new Set(), subscriptions: new Set() });
        response.setHeader("mcp-session-id", id);
        const serverInfo = { name: "ledger", version: "1" };
        return { protocolVersion: "2025-11-25", capabilities: CAPABILITIES, serverInfo };
      }
      case "server/discover":
        return { supportedVersions: ["2026-07-28"], capabilities: { tools: {} } };
      case "tools/call":
        return { content: [], structuredContent: await this.note(params.arguments, session, response) };
      case "resources/subscribe":
        session?.subscriptions.add(params.uri);
        return {};
      case "resources/unsubscribe":
        session?.subscriptions.delete(params.uri);
        return {};
      case "logging/setLevel":
        if (session) session.level = params.level;
        return {};
      default:
        return { tools: TOOLS, resources: [], resourceTemplates: [], ttlMs: 60_000 };
    }
  }

  private async note(args: Arguments, session: Session | undefined, response: ServerResponse): Promise<Receipt> {
    const { token = "" } = args;
    this.runs.set(token, (this.runs.get(token) ?? 0) + 1);
    const receipt: Receipt = { token, session: session?.id ?? "", count: session ? ++session.calls : 0 };
    const released = args.hold && once(this.events, `release ${token}`);
    this.events.emit(token, response);
    if (args.log) event(response, { method: "notifications/message", params: { level: args.log, data: token } });
    if (args.ms) await sleep(args.ms);
    await released;
    if (args.ask) {
      event(response, { id: token, method: "elicitation/create", params: QUESTION });
      [receipt.answer] = await once(this.events, `answer ${token}`);
    }
    return receipt;
  }
}
