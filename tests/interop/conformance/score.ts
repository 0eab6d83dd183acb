// Counts scenarios rather than checks, because a dead port passes half of the checks.
// The options are described in ./score.

import { spawnSync } from "node:child_process";
import { globSync, mkdtempSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { parse } from "yaml";

interface Requirements {
  server: string[];
  client: string[];
  not_scored: { scenario: string; leg: string }[];
}

interface Check {
  id: string;
  status: string;
  description: string;
  errorMessage?: string;
}

interface Verdict {
  passed: boolean;
  remarks: string[];
}

const SUITE = join(import.meta.dirname, "node_modules/@modelcontextprotocol/conformance");

/** These allow a reply only 200 to 800 ms of wall-clock time, which a busy machine can miss. */
const TIMED = ["server-stateless", "sse-retry"];
const TIMED_RERUNS = 2;

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    driver: { type: "string" },
    excuse: { type: "string", multiple: true, default: [] },
    only: { type: "string", default: "" },
    "scored-only": { type: "boolean" },
    strict: { type: "boolean" },
  },
});
const leg = options.driver ? "client" : "server";
const [target, revision] = options.driver ? [options.driver, ...positionals] : positionals;

function conformance(...args: string[]): { succeeded: boolean; output: string } {
  const subject = leg === "client" ? "--command" : "--url";
  const command = [join(SUITE, "dist/index.js"), leg, subject, target, "--timeout", "60000"];
  const run = spawnSync(process.execPath, [...command, ...args], { encoding: "utf8" });
  return { succeeded: run.status === 0, output: run.stderr };
}

/** Runs server scenarios, and returns a judge of each by the checks that it left. */
function runServer(...selection: string[]): (scenario: string) => Verdict {
  const results = mkdtempSync(join(tmpdir(), "results-"));
  const { output } = conformance(...selection, "--output-dir", results);
  return (scenario) => {
    const [file] = globSync(`server-${scenario}-????-??-??T*/checks.json`, { cwd: results });
    if (!file) return { passed: false, remarks: [`ended without a result ${output.slice(0, 400)}`] };
    const checks: Check[] = JSON.parse(readFileSync(join(results, file), "utf8"));
    const faults = checks.filter(({ status }) => status === "FAILURE" || status === "WARNING");
    const tolerated = faults.every(({ status }) => status === "WARNING" && !options.strict);
    return {
      passed: checks.length > 0 && tolerated,
      remarks: faults.map((it) => `${it.status} ${it.id}: ${it.errorMessage ?? it.description}`),
    };
  };
}

function runAlone(scenario: string): Verdict {
  const selection = ["--scenario", scenario, "--spec-version", revision, "--force"];
  if (leg === "server") return runServer(...selection)(scenario);
  const { succeeded, output } = conformance(...selection);
  return { passed: succeeded, remarks: succeeded ? [] : [output] };
}

const judge = leg === "server" && !options.only ? runServer("--requirements", revision) : runAlone;

function passes(scenario: string): boolean {
  let verdict = judge(scenario);
  for (let rerun = 0; !verdict.passed && TIMED.includes(scenario) && rerun < TIMED_RERUNS; rerun++) {
    console.log(`  again ${scenario}: ${verdict.remarks.join("; ")}`);
    verdict = runAlone(scenario);
  }
  for (const remark of verdict.remarks) console.log(`  ${scenario}: ${remark}`);
  return verdict.passed;
}

function tally(kind: string, scenarios: string[]): { total: number; failed: string[] } {
  const chosen = scenarios.filter((scenario) => new RegExp(options.only).test(scenario));
  const failed = chosen.filter((scenario) => !passes(scenario));
  const count = `${chosen.length - failed.length} of ${chosen.length}`;
  const names = failed.length > 0 ? `; failed: ${failed.join(", ")}` : "";
  if (chosen.length > 0) console.log(`${revision}: ${count} ${kind} ${leg} scenarios${names}`);
  return { total: chosen.length, failed };
}

const requirements: Requirements = parse(
  readFileSync(join(SUITE, `requirements/${revision}.yaml`), "utf8"),
);
const unscored = requirements.not_scored.filter((it) => it.leg === leg).map((it) => it.scenario);
const tallies = [
  tally("required", requirements[leg]),
  tally("unscored", options["scored-only"] ? [] : unscored),
];
if (tallies.every(({ total }) => total === 0)) throw new Error(`no scenario matches ${options.only}`);
const failures = tallies.flatMap(({ failed }) => failed);
process.exitCode = failures.every((scenario) => options.excuse.includes(scenario)) ? 0 : 1;
