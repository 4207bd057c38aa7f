import type { Allowance } from "../../protocol/messages/index.js";
import type { Reason } from "../../protocol/records/index.js";
import { parsePercent } from "../../protocol/resources/index.js";

export interface SetCount {
  name: string;
  ready: number;
  starting: number;
  allocated: number;
  reserved: number;
  /** Stopping or failed, and the process may still exist. Lost held servers count here too. */
  ending: number;
  /** Free servers created before `sizing.restartBefore`, and how many of those are Ready. */
  stale: number;
  staleReady: number;
  /** Its present `spec.replicas`. */
  replicas: number;
}

export interface SetSize {
  name: string;
  /** Shown as the set's `spec.replicas`. Allocated servers beyond it are the allocation overflow. */
  replicas: number;
  /** Free servers that it should have now. The surplus is removed, stale and not yet Ready ones first. */
  free: number;
  /** The target that "filled" is judged by. */
  freeTarget: number;
  createAtMost?: number;
  isStrict?: boolean;
  /** End this many stale free servers now, those that are not yet Ready first. */
  replaceStale?: number;
  reason: Reason;
}

export function emptyCount(name: string): SetCount {
  return { name, ready: 0, starting: 0, allocated: 0, reserved: 0, ending: 0, stale: 0, staleReady: 0, replicas: 0 };
}

export const heldIn = (set: SetCount): number => set.allocated + set.reserved;
export const freeIn = (set: SetCount): number => set.ready + set.starting;
export const processesIn = (set: SetCount): number => heldIn(set) + freeIn(set) + set.ending;

export function sumOf<Item>(items: readonly Item[], amount: (item: Item) => number): number {
  return items.reduce((total, item) => total + amount(item), 0);
}

/** An allowance in servers. Never 0, which would stop the work that it paces. */
export function serversOf(allowance: Allowance, base: number, round: (exact: number) => number): number {
  const percent = parsePercent(allowance);
  return Math.max(1, percent === undefined ? Number(allowance) : round((base * percent) / 100));
}
