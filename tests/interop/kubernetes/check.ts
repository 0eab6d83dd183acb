import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { before, test } from "node:test";
import { eventually } from "../poll.ts";
import { type Pod, startPod } from "./kubelet.ts";
import { admit, defineMonitors, DEPLOY, type Manifest, parse, podOf, render } from "./manifests.ts";

const { POD_IP, FIXTURE_URL, TRUNKLINE = "" } = process.env;
const SECRETS = "/var/run/secrets/trunkline";
const secret = { ci: "key-for-ci", "gateway-secret": "0123456789abcdef".repeat(4), "docs-token": "token-for-docs" };
const auth = { apiKeys: { ci: `\${file:${SECRETS}/ci}` } };
const mcpServers = { fixture: { url: FIXTURE_URL }, broken: { command: "missing" } };
const single = { secretName: "keys", config: { mcpServers, gateway: { auth } } };
const replicated = {
  ...single,
  replicas: 3,
  store: "redis://127.0.0.1:6379",
  autoscaling: { enabled: true },
  serviceMonitor: { enabled: true, labels: { release: "prometheus" } },
  networkPolicy: { egress: [{ ports: [{ port: 443 }] }] },
  env: [{ name: "TRUNKLINE_LOG_LEVEL", value: "debug" }],
  nodeSelector: { pool: "tools" },
  image: { pullSecrets: [{ name: "registry" }] },
  podLabels: { team: "platform" },
};

function sidecar(edit: (yaml: string) => string = (yaml) => yaml): Manifest[] {
  return ["sidecar", "podmonitor"].flatMap((name) => parse(edit(readFileSync(`${DEPLOY}/sidecar/${name}.yaml`, "utf8"))));
}

function configured(gateway: object, servers: object = mcpServers): object {
  return { ...single, config: { mcpServers: servers, gateway: { auth, ...gateway } } };
}

function trunkline(...args: string[]): string {
  return execFileSync(TRUNKLINE, args, { encoding: "utf8", stdio: "pipe" });
}

async function assertHealthy(pod: Pod): Promise<void> {
  await eventually(async () => assert.deepEqual(await pod.probes(), { startup: 200, readiness: 200, liveness: 200 }));
}

async function assertScraped(pod: Pod, manifests: Manifest[]): Promise<void> {
  const monitor = manifests.find(({ kind }) => kind.endsWith("Monitor"))?.spec;
  const [{ port, path }] = (monitor?.podMetricsEndpoints ?? monitor?.endpoints) as { port: string; path: string }[];
  assert.match(await (await pod.get(port, path)).text(), /^trunkline_build_info/m);

  const { matchLabels } = monitor?.selector as { matchLabels: object };
  const services = manifests.filter(({ kind }) => kind === "Service");
  const selected = (monitor?.endpoints ? services : [podOf(manifests)]).filter(({ metadata }) => {
    return Object.entries(matchLabels).every(([label, value]) => metadata.labels?.[label] === value);
  });
  assert.equal(selected.length, 1);
}

before(defineMonitors);

test("a restricted namespace admits the sidecar, and would refuse a laxer one", () => {
  admit(sidecar());
  assert.throws(() => admit(sidecar((yaml) => yaml.replace("drop: [ALL]", "drop: []"))), /violates PodSecurity/);
});

test("a restricted namespace admits the chart", () => {
  execFileSync("helm", ["lint", "--strict", "--values", "-", `${DEPLOY}/chart`], { input: JSON.stringify(replicated) });
  admit(render(single));
  const manifests = render(replicated);
  admit(manifests);
  const kinds = ["ConfigMap", "Deployment", "HorizontalPodAutoscaler", "NetworkPolicy", "PodDisruptionBudget", "Service", "Service", "ServiceMonitor"];
  assert.deepEqual(manifests.map(({ kind }) => kind).sort(), kinds);
});

test("the sidecar is ready though no server can be reached, and offers MCP only to its pod", async (context) => {
  const pod = await startPod(context, sidecar(), secret);
  await assertHealthy(pod);
  await assertScraped(pod, sidecar());
  trunkline("tools", "--url", podOf(sidecar()).spec.containers[0].env?.[0].value ?? "");
  trunkline("health", "--ready");
  await assert.rejects(pod.get(8390, "/mcp"));
  assert.equal((await pod.get(8391, "/status")).status, 403);
});

test("a required server that is down holds the sidecar back, and doesn't get it killed", async (context) => {
  const pod = await startPod(context, sidecar((yaml) => yaml.replace("# required:", "required:")), secret);
  await eventually(async () => assert.doesNotMatch(await (await fetch("http://127.0.0.1:8391/status")).text(), /"starting"/));
  assert.deepEqual(await pod.probes(), { startup: 503, readiness: 503, liveness: 200 });
});

for (const [name, values] of Object.entries({ single, replicated })) {
  test(`the chart's ${name} gateway serves those with a key`, async (context) => {
    const manifests = render({ ...values, serviceMonitor: { enabled: true } });
    const pod = await startPod(context, manifests, secret);
    await assertHealthy(pod);
    await assertScraped(pod, manifests);
    assert.equal((await pod.get("mcp", "/mcp")).status, 401);
    const call = ["call", "--url", `http://${POD_IP}:8390/mcp`, "--token", secret.ci, "fixture__test_simple_text"];
    assert.match(trunkline(...call, "--header", "Host: tools-trunkline.team.svc:8390"), /Plain text/);
  });
}

test("the chart refuses values that are unsafe", () => {
  const refusals: [object, RegExp][] = [
    [{}, /needs authentication/],
    [configured({ auth: "none" }), /needs authentication/],
    [configured({ auth: { apiKeys: { ci: "plain" } } }), /API key "ci" would be readable/],
    [configured({ secret: "plain" }), /secret would be readable/],
    [{ ...replicated, store: "redis://:plain@valkey" }, /password would be readable/],
    [{ ...replicated, secretName: "" }, /Replicas share a secret/],
    [{ ...single, replicas: 2 }, /needs store.*clients have sessions/],
    [{ ...single, autoscaling: { enabled: true } }, /needs store/],
    [{ ...configured({ stateless: true }), replicas: 2 }, /needs store.*"broken" keeps state/],
    [{ ...single, replicaCount: 2 }, /replicaCount/],
  ];
  for (const [values, reason] of refusals) assert.throws(() => render(values), reason);
});

test("replicas that hold no state need no store", () => {
  const servers = { modern: { url: FIXTURE_URL, protocol: "modern" }, shared: { command: "x", isolation: "shared" } };
  admit(render({ ...configured({ stateless: true }, servers), replicas: 2 }));
});

test("only a change that needs a restart replaces the pods", () => {
  assert.deepEqual(podOf(render(configured({}, {}))), podOf(render(single)));
  assert.notDeepEqual(podOf(render(configured({ limits: { sessions: 10 } }))), podOf(render(single)));
});
