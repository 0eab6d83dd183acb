// A bare MCP client of either era, which never repeats a request and can aim each at any replica.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";

export interface Message {
  id?: string | number;
  method?: string;
  params?: Record<string, unknown>;
  result?: Record<string, unknown>;
  error?: { message: string; data?: { mayHaveRun?: boolean } };
}

/** What the ledger's tool takes. */
export interface Arguments {
  token?: string;
  ms?: number;
  hold?: boolean;
  ask?: boolean;
  log?: string;
}

/** And what it returns: its own session, and how many calls that has had. */
export interface Receipt {
  token: string;
  session: string;
  count: number;
  answer?: unknown;
}

export interface Reply extends Message {
  status: number;
  /** What came on the stream before the response. */
  before: Event[];
}

export interface Event extends Message {
  eventId?: string;
}

/** A replica, or the balancer. */
export interface Door {
  url: string;
}

export async function* events(response: Response): AsyncGenerator<Event> {
  let text = "";
  for await (const chunk of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
    const blocks = (text + chunk).split("\n\n");
    text = blocks.pop() ?? "";
    for (const block of blocks) {
      const [data, eventId] = ["data", "id"].map((field) => new RegExp(`^${field}: ?(.+)`, "m").exec(block)?.[1].trim());
      if (data) yield data.startsWith("{") ? { ...(JSON.parse(data) as Message), eventId } : { method: data };
    }
  }
}

export class Client {
  readonly headers: Record<string, string> = {
    "content-type": "application/json",
    accept: "application/json, text/event-stream",
  };
  signal?: AbortSignal;
  private meta?: object;
  private requests = 0;
  private readonly answer = { action: "accept", content: { who: randomUUID() } };

  static async legacy(door: Door, headers: Record<string, string> = {}): Promise<Client> {
    const client = new Client();
    Object.assign(client.headers, headers);
    const clientInfo = { name: "test", version: "1" };
    const params = { protocolVersion: "2025-11-25", capabilities: { elicitation: {} }, clientInfo };
    const response = await client.post(door, { id: 0, method: "initialize", params });
    assert.equal(response.status, 200, await response.text());
    const session = response.headers.get("mcp-session-id");
    Object.assign(client.headers, { "mcp-protocol-version": "2025-11-25" }, session && { "mcp-session-id": session });
    return client;
  }

  static modern(capabilities: object = { elicitation: {} }): Client {
    const client = new Client();
    Object.assign(client.headers, { "mcp-protocol-version": "2026-07-28", "trunkline-scope": randomUUID() });
    client.meta = {
      "io.modelcontextprotocol/protocolVersion": "2026-07-28",
      "io.modelcontextprotocol/clientCapabilities": capabilities,
    };
    return client;
  }

  fetch(door: Door, method: string, body?: string, headers: object = {}): Promise<Response> {
    return fetch(`${door.url}/mcp`, { method, body, headers: { ...this.headers, ...headers }, signal: this.signal });
  }

  post(door: Door, message: Message): Promise<Response> {
    const name = message.params?.name ?? message.params?.taskId;
    const mirrored = this.meta && { "mcp-method": message.method, ...(name ? { "mcp-name": name } : {}) };
    const params = this.meta ? { ...message.params, _meta: this.meta } : message.params;
    return this.fetch(door, "POST", JSON.stringify({ jsonrpc: "2.0", ...message, params }), mirrored);
  }

  /** Questions are answered through `other`. */
  async request(door: Door, method: string, params: Message["params"] = {}, other = door): Promise<Reply> {
    const id = ++this.requests;
    const response = await this.post(door, { id, method, params });
    const { status, headers } = response;
    const before: Event[] = [];
    if (headers.get("content-type") === "application/json") {
      const reply = (await response.json()) as Message;
      if (status === 200) assert.equal(reply.id, id);
      return { ...reply, status, before };
    }
    for await (const event of events(response)) {
      if (event.id === id && !event.method) return { ...event, status, before };
      before.push(event);
      if (event.method === "elicitation/create") {
        assert.equal((await this.post(other, { id: event.id, result: this.answer })).status, 202);
      }
    }
    return { status, before, error: { message: "no response" } };
  }

  async call(door: Door, name: string, args: object = {}, other = door): Promise<Reply> {
    const reply = await this.request(door, "tools/call", { name, arguments: args }, other);
    if (reply.result?.resultType !== "input_required") return reply;
    const keys = Object.keys(reply.result.inputRequests as object);
    const inputResponses = Object.fromEntries(keys.map((key) => [key, this.answer]));
    const { requestState } = reply.result;
    return this.request(other, "tools/call", { name, arguments: args, inputResponses, requestState });
  }

  /** Calls the ledger, and checks that the receipt is this call's and this client's. */
  async note(door: Door, args: Arguments = {}, server = "legacy", other = door): Promise<Receipt & Reply> {
    const { token = randomUUID() } = args;
    const reply = await this.call(door, `${server}__note`, { ...args, token }, other);
    const receipt = reply.result?.structuredContent as Receipt | undefined;
    assert.equal(receipt?.token, token, JSON.stringify(reply));
    if (args.ask) assert.deepEqual(receipt.answer, this.answer);
    return { ...reply, ...receipt };
  }
}
