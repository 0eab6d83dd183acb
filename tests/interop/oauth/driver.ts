// The command for the conformance suite's OAuth client scenarios. It acts as an operator would:
// it logs in, and does so again whenever the gateway's error gives the command for that.

import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { configure, context, exercise, scenario } from "../conformance/drive.ts";
import { logIn } from "./browser.ts";

const MOST_LOGINS = 3;

const unattended = scenario?.startsWith("auth/client-credentials");
const oauth = {
  grant: unattended ? "clientCredentials" : "authorizationCode",
  clientId: context.client_id,
  clientSecret: context.client_secret,
  clientMetadataUrl: "https://conformance-test.local/client-metadata.json",
};
const tokenFile = join(mkdtempSync(join(tmpdir(), "tokens-")), "tokens.json");
const config = configure({ oauth }, { tokenFile });

async function attempt(login: string | undefined, loginsLeft: number): Promise<void> {
  if (login) await logIn(config, ...login.split(" "));
  try {
    await exercise(config);
  } catch (error) {
    const advised = /`trunkline login ([^`]+)`/.exec(String(error))?.[1];
    if (!advised || loginsLeft === 0) throw error;
    await attempt(advised, loginsLeft - 1);
  }
}

await attempt(unattended ? undefined : "scenario", MOST_LOGINS - 1);
