import type { Sizing, SizingMemo } from "../../protocol/messages/index.js";
import { freeIn, serversOf, type SetCount, type SetSize } from "./sizing-counts.js";

/**
 * A busy or cramped fleet always lacks more Ready servers than a restart may take away. After this long, the restart
 * counts only those that it took itself.
 */
export const RESTART_PATIENCE_MS = 120_000;

export interface RestartStep {
  /** How many stale servers of each set to end now. */
  replace: Map<string, number>;
  memo?: SizingMemo["restart"];
  reviewAt?: number;
}

export function planRestart(
  { maxUnavailable, order }: NonNullable<Sizing["restart"]>,
  freeWanted: number,
  sets: Map<string, { count: SetCount; size: SetSize }>,
  memo: SizingMemo["restart"],
  now: number,
): RestartStep {
  const allowance = serversOf(maxUnavailable, freeWanted, Math.floor);
  const step: RestartStep = { replace: new Map() };
  let missing = 0;
  for (const name of order) {
    const set = sets.get(name);
    if (!set) continue;
    const { count, size } = set;
    missing += Math.max(0, size.free - count.ready);
    // A surplus is removed stale servers first, so the restart waits for what that leaves.
    const isShrinking = freeIn(count) > size.free;
    let ready = 0;
    if (count.staleReady > 0 && !step.memo) {
      step.memo = memo?.set === name ? memo : { set: name, since: now };
      const patientUntil = step.memo.since + RESTART_PATIENCE_MS;
      let allowed = allowance - missing;
      if (allowed <= 0 && now < patientUntil) step.reviewAt = patientUntil;
      else if (allowed <= 0 && count.ready >= (step.memo.readyBefore ?? 0))
        allowed = Math.min(allowance, count.ready - 1);
      ready = isShrinking ? 0 : Math.min(count.staleReady, Math.max(0, allowed));
      if (ready > 0) step.memo = { ...step.memo, readyBefore: count.ready };
    }
    // Those that are not Ready yet cost nothing.
    if (count.stale > 0 && !isShrinking) step.replace.set(name, count.stale - count.staleReady + ready);
  }
  return step;
}
