// Both sides of OAuth against oidc-provider. GATEWAY_URL is a gateway that trusts ISSUER.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";
import * as modern from "@modelcontextprotocol/client";
import { type OAuthClientProvider, UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { trunkline } from "../conformance/drive.ts";
import { authorize, logIn } from "./browser.ts";

const { GATEWAY_URL, ISSUER } = process.env;
const IDENTITY = { name: "tester", version: "1.0.0" };
const TOOL = "test_simple_text";

/** A stock client's memory. It knows nothing of the issuer until the gateway tells it. */
function person() {
  const kept = Object.create(null);
  const redirectUrl = "http://127.0.0.1:1/callback";
  const provider = {
    redirectUrl,
    clientMetadata: {
      redirect_uris: [redirectUrl],
      token_endpoint_auth_method: "none",
      grant_types: ["authorization_code", "refresh_token"],
    },
    clientInformation: () => kept.client,
    saveClientInformation: (client) => void (kept.client = client),
    tokens: () => kept.tokens,
    saveTokens: (tokens) => void (kept.tokens = tokens),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
    discoveryState: () => kept.discovery,
    saveDiscoveryState: (discovery) => void (kept.discovery = discovery),
    redirectToAuthorization: async (url) => void (kept.answer = (await authorize(url)).searchParams),
  } satisfies OAuthClientProvider;
  return { kept, options: { authProvider: provider } };
}

for (const [path, Transport, name] of [
  ["/mcp", StreamableHTTPClientTransport, `fixture__${TOOL}`],
  ["/servers/fixture/mcp", StreamableHTTPClientTransport, TOOL],
  ["/sse", SSEClientTransport, `fixture__${TOOL}`],
] as const) {
  test(`a legacy SDK client logs in by itself at ${path}`, async (context) => {
    const { kept, options } = person();
    const transport = () => new Transport(new URL(GATEWAY_URL + path), options);
    const refused = transport();
    await assert.rejects(new Client(IDENTITY).connect(refused), UnauthorizedError);
    await refused.finishAuth(kept.answer.get("code"));

    const client = new Client(IDENTITY);
    context.after(() => client.close());
    await client.connect(transport());
    assert.match(JSON.stringify(await client.callTool({ name })), /Plain text/);
  });
}

test("a modern SDK client logs in by itself", async (context) => {
  const { kept, options } = person();
  const transport = () => new modern.StreamableHTTPClientTransport(new URL(`${GATEWAY_URL}/mcp`), options);
  const pinned = () => new modern.Client(IDENTITY, { versionNegotiation: { mode: { pin: "2026-07-28" } } });
  const refused = transport();
  await assert.rejects(pinned().connect(refused), modern.UnauthorizedError);
  await refused.finishAuth(kept.answer);

  const client = pinned();
  context.after(() => client.close());
  await client.connect(transport());
  assert.match(JSON.stringify(await client.callTool({ name: `fixture__${TOOL}` })), /Plain text/);
});

test("the issuer's token for another service is refused", async () => {
  const credentials = { client_id: "machine", client_secret: "the-machine-secret" };
  const grant = { grant_type: "client_credentials", scope: "mcp", resource: "https://other.test/mcp" };
  const body = new URLSearchParams({ ...credentials, ...grant });
  const granted = await fetch(`${ISSUER}/token`, { method: "POST", body });
  const { access_token } = (await granted.json()) as { access_token: string };
  const response = await fetch(`${GATEWAY_URL}/mcp`, { headers: { authorization: `Bearer ${access_token}` } });
  assert.equal(response.status, 401);
  assert.match(response.headers.get("www-authenticate") ?? "", /another audience/);
});

/** A second gateway's configuration, with the first as its server. */
function behind(oauth: object) {
  const directory = mkdtempSync(join(tmpdir(), "outer-"));
  const [config, tokenFile] = ["trunkline.json", "tokens.json"].map((name) => join(directory, name));
  const inner = { url: `${GATEWAY_URL}/servers/fixture/mcp`, oauth };
  writeFileSync(config, JSON.stringify({ mcpServers: { inner }, gateway: { tokenFile } }));
  const call = async () => {
    const { stdout } = await promisify(execFile)(trunkline, ["call", `inner__${TOOL}`, "--config", config]);
    assert.match(stdout, /Plain text/);
  };
  return { config, call, saved: () => JSON.parse(readFileSync(tokenFile, "utf8")).logins[0].tokens };
}

test("trunkline login registers a client and gets a token that works", async () => {
  const { config, call } = behind({});
  await assert.rejects(call(), /trunkline login inner/);
  await logIn(config, "inner");
  await call();
});

test("an expired token is refreshed, and the rotated refresh token is kept", async () => {
  const { config, call, saved } = behind({ clientId: "brief" });
  await logIn(config, "inner");
  const first = saved();
  await setTimeout((first.receivedAt + first.expiresIn) * 1000 - Date.now());
  // This issuer revokes the login if it sees a refresh token twice.
  await Promise.all([call(), call(), call()]);
  assert.notEqual(saved().refreshToken, first.refreshToken);
});

test("client credentials need no login", async () => {
  await behind({ grant: "clientCredentials", clientId: "machine", clientSecret: "the-machine-secret" }).call();
});
