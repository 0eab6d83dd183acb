// Does the kubelet's part for the gateway's container: its mounts, variables, arguments and probes.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, writeFileSync } from "node:fs";
import type { TestContext } from "node:test";
import { eventually } from "../poll.ts";
import { type Manifest, podOf } from "./manifests.ts";

const { POD_IP = "", TRUNKLINE = "", WORK = "" } = process.env;

export interface Pod {
  /** Requests a path at the pod's address, on a port given by number or by name. */
  get(port: string | number, path: string): Promise<Response>;
  /** The status with which each probe is answered. */
  probes(): Promise<{ startup: number; readiness: number; liveness: number }>;
}

/** Runs the container on a read-only root until the test ends, and waits until it listens. */
export async function startPod(test: TestContext, manifests: Manifest[], secret: Record<string, string>): Promise<Pod> {
  const { initContainers = [], containers, volumes } = podOf(manifests).spec;
  const container = [...initContainers, ...containers].find(({ name }) => name === "trunkline");
  assert.ok(container);

  const mounts = container.volumeMounts.flatMap(({ name, mountPath, readOnly, subPath }) => {
    assert.equal(subPath, undefined, "a subPath mount is never updated");
    const volume = volumes.find((volume) => volume.name === name);
    const configMap = manifests.find(({ kind, metadata }) => kind === "ConfigMap" && metadata.name === volume?.configMap?.name);
    const folder = mkdtempSync(`${WORK}/${name}-`);
    for (const [file, text] of Object.entries(volume?.secret ? secret : (configMap?.data ?? {}))) {
      writeFileSync(`${folder}/${file}`, text);
    }
    return [readOnly ? "--ro-bind" : "--bind", folder, mountPath];
  });
  const variables = (container.env ?? []).flatMap(({ name, value = "", valueFrom }) => {
    return ["--setenv", name, valueFrom?.fieldRef.fieldPath === "status.podIP" ? POD_IP : value];
  });
  const libraries = ["/lib", "/lib64", "/etc/ssl/certs", "/usr/share/ca-certificates"];
  const sandbox = [
    ...["--unshare-user", "--uid", "65532", "--unshare-pid", "--as-pid-1", "--die-with-parent"],
    ...["--clearenv", "--setenv", "HOME", "/home/nonroot", ...variables],
    ...libraries.flatMap((path) => ["--ro-bind-try", path, path]),
    ...["--ro-bind", TRUNKLINE, "/trunkline", "--proc", "/proc", "--dev", "/dev", ...mounts, "--remount-ro", "/"],
  ];
  const child = spawn("bwrap", [...sandbox, "/trunkline", ...container.args], { stdio: ["ignore", "ignore", "pipe"] });
  let log = "";
  child.stderr.on("data", (text) => (log += text));
  // The pipe closes once the whole container has gone, and its ports with it.
  const closed = once(child, "close");
  test.after(async () => {
    child.kill();
    await closed;
  });

  const get: Pod["get"] = (port, path) => {
    const number = container.ports.find(({ name }) => name === port)?.containerPort ?? port;
    return fetch(`http://${POD_IP}:${number}${path}`);
  };
  const probes: Pod["probes"] = async () => {
    const all = [container.startupProbe, container.readinessProbe, container.livenessProbe];
    const replies = await Promise.all(all.map(({ httpGet }) => get(httpGet.port, httpGet.path)));
    const [startup, readiness, liveness] = replies.map(({ status }) => status);
    return { startup, readiness, liveness };
  };
  await Promise.race([eventually(probes), closed.then(() => assert.fail(`the gateway ended:\n${log}`))]);
  return { get, probes };
}
