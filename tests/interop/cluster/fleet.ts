// Valkey, gateways and nginx as child processes on loopback, which a test starts, pauses and kills.

import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { basename, join } from "node:path";
import { eventually } from "../poll.ts";

export function setting(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set; use tests/interop/cluster/run`);
  return value;
}

/** A port below the ephemeral range, where no outgoing connection takes it during a restart. */
async function freePort(): Promise<number> {
  for (;;) {
    const server = createServer().listen(10_000 + Math.floor(Math.random() * 20_000), "127.0.0.1");
    try {
      await once(server, "listening");
    } catch {
      continue;
    }
    const { port } = server.address() as AddressInfo;
    await once(server.close(), "close");
    return port;
  }
}

const running = new Set<ChildProcess>();
process.on("exit", () => running.forEach((child) => child.kill("SIGKILL")));
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

export class Program {
  readonly child: ChildProcess;
  readonly log: string;
  readonly ended: Promise<unknown>;

  constructor(name: string, command: string, args: string[]) {
    this.log = join(setting("WORK"), `${name}.log`);
    const output = openSync(this.log, "w");
    this.child = spawn(command, args, { stdio: ["ignore", output, output] });
    running.add(this.child);
    this.ended = once(this.child, "exit").then(() => running.delete(this.child));
  }

  announced(label: string): Promise<string> {
    return eventually(async () => {
      const found = new RegExp(`${label}: +(\\S+)`).exec(readFileSync(this.log, "utf8"));
      if (!found) throw new Error(`${this.log} has no "${label}"`);
      return found[1];
    });
  }

  async stop(signal: NodeJS.Signals = "SIGTERM"): Promise<void> {
    this.child.kill(signal);
    await this.ended;
  }
}

export interface Config {
  mcpServers: object;
  gateway?: object;
}

export class Replica {
  program!: Program;
  admin = "";
  url: string;
  private readonly fleet: Fleet;
  private readonly port: number;
  private starts = 0;

  constructor(fleet: Fleet, port: number) {
    this.fleet = fleet;
    this.port = port;
    this.url = `http://127.0.0.1:${port}`;
  }

  /** `gateway` is laid over the fleet's settings. */
  async start(gateway: object = {}): Promise<this> {
    const name = `${this.fleet.name}-${this.port}-${++this.starts}`;
    const file = join(this.fleet.folder, `${name}.json`);
    const settings = {
      listen: `127.0.0.1:${this.port}`,
      admin: "127.0.0.1:0",
      secret: "the first secret, which every replica has",
      cluster: { store: `redis://127.0.0.1:${this.fleet.storePort}` },
      ...this.fleet.config.gateway,
      ...gateway,
    };
    writeFileSync(file, JSON.stringify({ ...this.fleet.config, gateway: settings }));
    this.program = new Program(name, setting("TRUNKLINE"), ["serve", "--config", file]);
    this.url = (await this.program.announced("MCP endpoint")).replace(/\/mcp$/, "");
    this.admin = await this.program.announced("Admin");
    await eventually(async () => {
      if (!(await fetch(`${this.admin}/readyz`)).ok) throw new Error(`${name} is not ready`);
    });
    return this;
  }

  async metric(name: string): Promise<number> {
    const text = await (await fetch(`${this.admin}/metrics`)).text();
    return Number(text.split(`\n${name} `)[1]?.split("\n")[0]);
  }
}

export class Fleet {
  readonly folder = mkdtempSync(join(setting("WORK"), "fleet-"));
  readonly name = basename(this.folder);
  readonly config: Config;
  replicas: Replica[] = [];
  storePort = 0;
  store!: Program;
  /** The balancer's address. */
  url = "";
  private balancer!: Program;

  private constructor(config: Config) {
    this.config = config;
  }

  static async start(config: Config, size = 3): Promise<Fleet> {
    const fleet = new Fleet(config);
    fleet.storePort = await freePort();
    await fleet.startStore();
    const start = async (): Promise<Replica> => new Replica(fleet, await freePort()).start();
    fleet.replicas = await Promise.all(Array.from({ length: size }, start));
    await fleet.startBalancer();
    return fleet;
  }

  /** It starts empty every time. */
  async startStore(): Promise<void> {
    const args = ["--bind", "127.0.0.1", "--port", `${this.storePort}`, "--dir", this.folder, "--save", "", "--loglevel", "warning"];
    this.store = new Program(`${this.name}-valkey`, "valkey-server", args);
    await eventually(async () => this.ask("PING"));
  }

  ask(...command: string[]): string {
    const args = ["-e", "-p", `${this.storePort}`, ...command];
    return execFileSync("valkey-cli", args, { encoding: "utf8", stdio: "pipe" }).trim();
  }

  /** The names of the entries for sessions and other owners. */
  entries(): string[] {
    return this.ask("KEYS", "trunkline:1:owner:*").split("\n").filter(Boolean);
  }

  /** nginx repeats a POST only if it could not connect, so a dropped one shows as a failure. */
  private async startBalancer(): Promise<void> {
    const port = await freePort();
    const servers = this.replicas.map(({ url }) => `server ${new URL(url).host} max_fails=0;`);
    const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((it) => `${it}_temp_path ${it};`);
    const file = join(this.folder, "nginx.conf");
    writeFileSync(
      file,
      `daemon off; master_process off; pid nginx.pid; error_log stderr crit;
      events { worker_connections 4096; }
      http {
        access_log off; keepalive_requests 1000000; ${temporary.join(" ")}
        upstream gateways { ${servers.join(" ")} keepalive 64; }
        server {
          listen 127.0.0.1:${port};
          location / {
            proxy_pass http://gateways;
            proxy_http_version 1.1;
            proxy_set_header Connection "";
            proxy_set_header Host $http_host;
          }
        }
      }`,
    );
    this.balancer = new Program(`${this.name}-nginx`, "nginx", ["-e", "stderr", "-p", this.folder, "-c", file]);
    this.url = `http://127.0.0.1:${port}`;
    await eventually(async () => (await fetch(this.url)).text());
  }

  async stop(): Promise<void> {
    const programs = [this.balancer, ...this.replicas.map(({ program }) => program), this.store];
    await Promise.all(programs.map((program) => program.stop("SIGKILL")));
  }
}
