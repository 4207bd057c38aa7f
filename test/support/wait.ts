import { setTimeout as sleep } from "node:timers/promises";

type Falsy = false | 0 | "" | null | undefined;

/**
 * Polls until the condition gives something truthy, and resolves to that. A condition that throws has not come true
 * yet, and its last error is reported if it never does.
 */
export async function until<Value>(
  condition: () => Value | Falsy | Promise<Value | Falsy>,
  description: string,
  { timeoutMs = 60_000, everyMs = 50 } = {},
): Promise<Value> {
  const giveUpAt = Date.now() + timeoutMs;
  for (;;) {
    let cause: unknown;
    try {
      const value = await condition();
      if (value) return value;
    } catch (error) {
      cause = error;
    }
    if (Date.now() > giveUpAt) throw new Error(`waited ${timeoutMs} ms in vain until ${description}`, { cause });
    await sleep(everyMs);
  }
}
