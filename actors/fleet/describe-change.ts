import type { FleetData } from "../../protocol/records/index.js";
import type { ChangePlan } from "../../protocol/revisions.js";
import { sumOf } from "../pool/sizing-counts.js";
import { currentOf } from "./revisions.js";

/** What a write leads to once any release that it begins has finished, if no match starts or ends meanwhile. */

export function describeChange(before: FleetData | undefined, after: FleetData): ChangePlan {
  const current = currentOf(after);
  const newRevision = !before || currentOf(before).number !== current.number;
  const restarts = after.spec.restartAt !== undefined && after.spec.restartAt !== before?.spec.restartAt;
  const sets = (before?.revisions ?? []).map(({ set, counts }) => ({
    set,
    held: counts?.held ?? 0,
    free: counts ? counts.ready + counts.starting : 0,
  }));
  const held = sumOf(sets, (set) => set.held);
  const freeWanted = Math.max(0, after.spec.replicas - held);
  // A release that was already in flight is not this write's doing, so without a new template only one pool changes.
  const keptSet = newRevision ? current.set : after.active;
  const affected = newRevision ? sets : sets.filter(({ set }) => set === keptSet);
  const kept = restarts ? 0 : Math.min(freeWanted, sets.find(({ set }) => set === keptSet)?.free ?? 0);
  const changesServers = newRevision || restarts || before.spec.replicas !== after.spec.replicas;
  return {
    revision: current.number,
    newRevision,
    returnsTo: newRevision ? before?.revisions.find(({ set }) => set === current.set)?.number : undefined,
    strategy: after.spec.strategy.type,
    fastTracked: newRevision && after.attempt.fastTrack !== undefined,
    serversToStart: changesServers ? freeWanted - kept : 0,
    serversToStop: changesServers ? sumOf(affected, ({ free }) => free) - kept : 0,
    matchesThatStay: held,
  };
}
