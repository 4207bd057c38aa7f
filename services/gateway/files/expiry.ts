import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../../protocol/errors.js";
import type { Logger } from "../../lib/log/index.js";
import type { Store } from "../store/index.js";
import { GAMES_FOLDER } from "./keys.js";

const DAY_MS = 86_400_000;
const SWEEP_EVERY_MS = 6 * 3_600_000;
const SWEEP_AGAIN_MS = 600_000;
const REMOVALS_AT_ONCE = 16;

/** It holds one page of the listing at a time. */
export async function removeOlderThan(store: Store, time: number, signal?: AbortSignal): Promise<void> {
  const keys: string[] = [];
  const remove = (): Promise<unknown> => Promise.all(keys.splice(0).map((key) => store.remove(key)));
  for await (const { key, modifiedAt } of store.list(GAMES_FOLDER)) {
    if (signal?.aborted) return;
    if (modifiedAt < time && keys.push(key) === REMOVALS_AT_ONCE) await remove();
  }
  await remove();
}

/** Every gateway does this, so none has to be chosen. The first sweep also shows a wrong --store at once. */
export async function expireFiles(store: Store, keepDays: number, log: Logger, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    let waitMs = SWEEP_EVERY_MS;
    try {
      await removeOlderThan(store, Date.now() - keepDays * DAY_MS, signal);
    } catch (error) {
      if (!signal.aborted) log.warn(`${messageOf(error)}: check --store, --store-endpoint and the store's credentials`);
      waitMs = SWEEP_AGAIN_MS;
    }
    await sleep(waitMs, undefined, { signal }).catch(() => {});
  }
}
