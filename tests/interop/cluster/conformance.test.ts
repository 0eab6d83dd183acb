// Through the balancer the official scenarios get full marks, as they do on one gateway.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Fleet, Program, setting } from "./fleet.ts";

const SCORE = join(import.meta.dirname, "../conformance/score");

test("conformance scores equal a single gateway's", async (test) => {
  const fixture = new Program("fixture", setting("FIXTURE"), ["--listen", "127.0.0.1:0"]);
  test.after(() => fixture.stop());
  // Both keep state for each caller, so most requests are forwarded.
  const mcpServers = {
    "2025-11-25": { url: await fixture.announced("MCP endpoint") },
    "2026-07-28": { command: setting("FIXTURE") },
  };
  const fleet = await Fleet.start({ mcpServers });
  test.after(() => fleet.stop());
  const score = async (revision: string): Promise<void> => {
    const url = `${fleet.url}/servers/${revision}/mcp`;
    const scorer = new Program(`score-${revision}`, SCORE, [url, revision, "--scored-only"]);
    await scorer.ended;
    const report = readFileSync(scorer.log, "utf8").trim();
    assert.equal(scorer.child.exitCode, 0, report);
    test.diagnostic(report);
  };
  await Promise.all(Object.keys(mcpServers).map(score));
});
