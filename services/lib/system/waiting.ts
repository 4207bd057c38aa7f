import { setTimeout as sleep } from "node:timers/promises";

const POLL_MS = 25;

/** Whether the condition came true in time. For what sends no event: another process's exit, or its first answer. */
export async function comesTrue(condition: () => boolean | Promise<boolean>, timeoutMs: number): Promise<boolean> {
  const giveUpAt = performance.now() + timeoutMs;
  while (!(await condition())) {
    if (performance.now() > giveUpAt) return false;
    await sleep(POLL_MS);
  }
  return true;
}
