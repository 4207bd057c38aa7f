import type { Sizing } from "../../protocol/messages/index.js";
import { freeIn, heldIn, serversOf, sumOf, type SetCount } from "./sizing-counts.js";

export interface Roll {
  replicas: number;
  /** F: replicas less every held server. */
  freeWanted: number;
  limits: NonNullable<Sizing["rolling"]>;
  incoming: SetCount;
  /** Those to keep longest come first. */
  outgoing: SetCount[];
  /** The outgoing set that is known to start. */
  fallback?: SetCount;
}

export interface RollStep {
  /** The free servers that each set should have now. */
  free: Map<string, number>;
  readyFloor: number;
  surge: number;
}

/**
 * One step of a rolling update. All of it is reckoned in free servers: held ones can be neither replaced nor offered,
 * so counting them either stalls a busy fleet or empties its Ready pool.
 */
export function planRoll({ replicas, freeWanted, limits, incoming, outgoing, fallback }: Roll): RollStep {
  const surge = serversOf(limits.maxSurge, replicas, Math.ceil);
  const unavailable = serversOf(limits.maxUnavailable, freeWanted, Math.floor);
  const readyFloor = Math.max(freeWanted - unavailable, Math.min(freeWanted, 1));

  const frozenAt = limits.paused ? Math.min(freeIn(incoming), freeWanted) : undefined;
  const forFloor = Math.max(0, readyFloor - incoming.ready);
  const oldShare = frozenAt === undefined ? forFloor : Math.max(forFloor, freeWanted - frozenAt);

  const free = new Map<string, number>();
  let unfilled = oldShare;
  for (const set of outgoing) {
    const kept = Math.min(set.ready, unfilled);
    free.set(set.name, kept);
    unfilled -= kept;
  }
  // Until the new template has shown that it starts, ended matches are replaced on the old one. Otherwise a broken
  // build would let the pool run dry.
  const isUnproven = incoming.ready + heldIn(incoming) === 0;
  if (fallback && (isUnproven || limits.paused)) free.set(fallback.name, (free.get(fallback.name) ?? 0) + unfilled);

  const oldFree = sumOf([...free.values()], (kept) => kept);
  const ceiling = Math.min(freeWanted, freeWanted + surge - oldFree);
  const wanted = frozenAt === undefined ? ceiling : Math.max(frozenAt, freeWanted - oldFree);
  free.set(incoming.name, Math.min(ceiling, wanted));
  return { free, readyFloor, surge };
}
