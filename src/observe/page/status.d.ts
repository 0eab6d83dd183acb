// The body of /status, for the type checker.

export interface Status {
  version: string;
  endpoint: string | null;
  ready: boolean;
  sessions: number;
  reloadError: string | null;
  servers: Server[];
  activity: Sample[];
  snippets: Snippet[];
}

export interface Server {
  name: string;
  state: "starting" | "up" | "down";
  transport: string | null;
  revision: string | null;
  isolation: string;
  processes: number;
  links: number;
  startupMs: number | null;
  lastError: string | null;
  lastStderr: string[];
  tools: unknown[];
  prompts: unknown[];
  resources: unknown[];
  templates: unknown[];
  withheld: string[];
}

export interface Sample {
  unixMs: number;
  requests: number;
  errors: number;
  p50Ms: number | null;
  p99Ms: number | null;
}

export interface Snippet {
  client: string;
  file: string | null;
  text: string;
}
