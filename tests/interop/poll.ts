// Waiting on a condition, for suites that watch another process.

import { setTimeout as sleep } from "node:timers/promises";

const PATIENCE_MS = 90_000;

/** Repeats a check until it stops throwing. Out of time, it throws what the check last did. */
export async function eventually<T>(check: () => Promise<T>): Promise<T> {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(200);
    }
  }
}
