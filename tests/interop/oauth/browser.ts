// Stands in for a person's browser.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { trunkline } from "../conformance/drive.ts";

/** Follows an issuer's redirects with its cookies, and returns the first that leaves it. */
export async function authorize(start: URL): Promise<URL> {
  const cookies = new Map<string, string>();
  let url = start;
  while (url.origin === start.origin) {
    const headers = { cookie: [...cookies.values()].join("; ") };
    const response = await fetch(url, { headers, redirect: "manual" });
    for (const cookie of response.headers.getSetCookie()) {
      cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
    }
    const location = response.headers.get("location");
    if (!location) throw new Error(`${url} answered ${response.status}: ${await response.text()}`);
    url = new URL(location, url);
  }
  return url;
}

/** Runs `trunkline login` with these arguments, and visits the URL that it prints. */
export async function logIn(config: string, ...args: string[]): Promise<void> {
  const command = ["login", ...args, "--no-browser", "--config", config];
  const login = spawn(trunkline, command, { stdio: ["ignore", "pipe", "inherit"] });
  const exit = once(login, "exit");
  try {
    for await (const url of createInterface(login.stdout)) await fetch(await authorize(new URL(url)));
    const [status] = await exit;
    if (status !== 0) throw new Error(`trunkline login ended with ${status}`);
  } finally {
    login.kill();
  }
}
