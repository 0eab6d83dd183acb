// Reads manifests, and puts them to the API server.

import { execFileSync } from "node:child_process";
import { PodMonitor, ServiceMonitor } from "@kubernetes-models/prometheus-operator/monitoring.coreos.com/v1";
import { parseAllDocuments } from "yaml";

export interface Probe {
  httpGet: { path: string; port: string | number };
}
export interface Container {
  name: string;
  args: string[];
  env?: { name: string; value?: string; valueFrom?: { fieldRef: { fieldPath: string } } }[];
  ports: { name: string; containerPort: number }[];
  volumeMounts: { name: string; mountPath: string; readOnly?: boolean; subPath?: string }[];
  startupProbe: Probe;
  readinessProbe: Probe;
  livenessProbe: Probe;
}
export interface Template {
  metadata: { labels: Record<string, string>; annotations?: Record<string, string> };
  spec: {
    initContainers?: Container[];
    containers: Container[];
    volumes: { name: string; configMap?: { name: string }; secret?: object }[];
  };
}
export interface Manifest {
  kind: string;
  metadata: { name: string; labels?: Record<string, string> };
  data?: Record<string, string>;
  spec?: Record<string, unknown>;
}

export const DEPLOY = `${import.meta.dirname}/../../../deploy`;
const MONITORS = { PodMonitor, ServiceMonitor };

function run(program: string, args: string[], input: unknown): string {
  return execFileSync(program, args, { input: JSON.stringify(input), encoding: "utf8", stdio: "pipe" });
}

export function parse(yaml: string): Manifest[] {
  return parseAllDocuments(yaml).flatMap((document) => (document.toJS() as Manifest | null) ?? []);
}

export function render(values: object): Manifest[] {
  return parse(run("helm", ["template", "tools", `${DEPLOY}/chart`, "--namespace", "team", "--values", "-"], values));
}

export function podOf(manifests: Manifest[]): Template {
  return manifests.find(({ kind }) => kind === "Deployment")?.spec?.template as Template;
}

/** Stand-ins for the Prometheus Operator's definitions. `admit` checks against its real schemas. */
export function defineMonitors(): void {
  const items = Object.keys(MONITORS).map((kind) => {
    const [group, plural] = ["monitoring.coreos.com", `${kind.toLowerCase()}s`];
    const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
    const versions = [{ name: "v1", served: true, storage: true, schema }];
    const spec = { group, scope: "Namespaced", names: { kind, plural }, versions };
    return { apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition", metadata: { name: `${plural}.${group}` }, spec };
  });
  run("kubectl", ["create", "--filename", "-"], { apiVersion: "v1", kind: "List", items });
  run("kubectl", ["wait", "crd", "--all", "--for", "condition=Established", "--timeout", "90s"], "");
}

/** Throws unless the API server takes every object without a warning. */
export function admit(manifests: Manifest[]): void {
  for (const [kind, Model] of Object.entries(MONITORS)) {
    for (const monitor of manifests.filter((manifest) => manifest.kind === kind)) new Model(monitor as never).validate();
  }
  // A Deployment only draws a warning; the policy is enforced on its pods.
  const { metadata, spec } = podOf(manifests);
  const pod = { apiVersion: "v1", kind: "Pod", metadata: { ...metadata, name: "replica" }, spec };
  const list = { apiVersion: "v1", kind: "List", items: [...manifests, pod] };
  run("kubectl", ["apply", "--dry-run=server", "--warnings-as-errors", "--validate=strict", "--filename", "-"], list);
}
