import { backOffMs } from "../../protocol/back-off.js";
import type { SetServerFailed } from "../../protocol/messages/index.js";
import type { BackOff } from "../../protocol/records/index.js";
import type { SetInventory } from "../pool/inventory/set-inventory.js";

const CRASH_BACK_OFF = { firstMs: 1000, maxMs: 60_000 };
/** From this round on only a few servers start at a time, until one of them works. */
export const PROBING_FROM_ROUND = 3;
export const PROBES = 5;
/** How long servers that used to fail after Ready must last. */
const PROOF_MS = 15_000;

/** The first failure is replaced at once; then the wait doubles from a second. Servers of one round count once. */
export function backOffAfter(before: BackOff | undefined, failed: SetServerFailed, now: number): BackOff | undefined {
  if (!failed.early || (before && failed.createdAt < before.retryAt)) return before;
  const rounds = (before?.rounds ?? 0) + 1;
  const waitMs = rounds === 1 ? 1 : backOffMs(CRASH_BACK_OFF, rounds - 2);
  return { rounds, since: now, retryAt: now + waitMs, afterReady: failed.early === "afterReady" };
}

/** When a server made since the last failure will have shown that the template works, if one is on its way to. */
export function provenAt(backOff: BackOff, { newestHeld, newestReady, groups }: SetInventory): number | undefined {
  if (newestHeld >= backOff.retryAt) return 0;
  if (newestReady < backOff.retryAt) return undefined;
  if (!backOff.afterReady) return 0;
  // Counted from Ready, or a game that loads for longer than the proof would pass it on arrival.
  let firstReadyAt = Infinity;
  for (const { data } of groups.ready) {
    if (data.meta.createdAt >= backOff.retryAt) firstReadyAt = Math.min(firstReadyAt, data.readyAt ?? Infinity);
  }
  return (firstReadyAt === Infinity ? backOff.retryAt : firstReadyAt) + PROOF_MS;
}
