import type { PoolReport, SetReport } from "../../protocol/messages/index.js";
import type { FleetData } from "../../protocol/records/index.js";
import { getOwn, type ReplicaCounts } from "../../protocol/resources/index.js";
import { addCapped, sumAggregates } from "../pool/inventory/sums.js";
import { sumOf } from "../pool/sizing-counts.js";
import { sharesPoolWithCanary } from "./plan.js";
import { currentOf } from "./revisions.js";
import { gatesOf } from "./strategy.js";

function heldPart({ status: { allocatedReplicas, reservedReplicas }, heldOccupancy }: SetReport): ReplicaCounts {
  const replicas = allocatedReplicas + reservedReplicas;
  return { ...(replicas > 0 && heldOccupancy), replicas, readyReplicas: 0, allocatedReplicas, reservedReplicas };
}

/** Agones' status fields. Free servers that a release has duplicated are left out, so that they sway no autoscaler. */
export function fleetCounts(data: FleetData, { sets, adopted }: Pick<PoolReport, "sets" | "adopted">): ReplicaCounts {
  const countsInFull = ({ name }: SetReport): boolean =>
    !gatesOf(data) || name === data.active || (sharesPoolWithCanary(data) && name === currentOf(data).set);
  const parts = sets.map((set): ReplicaCounts => (countsInFull(set) ? set.status : heldPart(set)));
  if (adopted) parts.push(adopted);
  const players = parts.flatMap((part) => part.players ?? []);
  const total = (field: "count" | "capacity"): number => players.map((part) => part[field]).reduce(addCapped);
  return {
    replicas: sumOf(parts, (part) => part.replicas),
    readyReplicas: sumOf(parts, (part) => part.readyReplicas),
    reservedReplicas: sumOf(parts, (part) => part.reservedReplicas),
    allocatedReplicas: sumOf(parts, (part) => part.allocatedReplicas),
    counters: sumAggregates(parts.map(({ counters }) => counters)),
    lists: sumAggregates(parts.map(({ lists }) => lists)),
    players: players.length === 0 ? undefined : { count: total("count"), capacity: total("capacity") },
  };
}

/** Sets come and go with their totals, so the Fleet adds up what each has gained. */
export function countMatches(
  { status, matchesCounted }: FleetData,
  { sets }: PoolReport,
): { allocations: number; matchesCounted: Record<string, number> } {
  const totals = sets.map(({ name, status: { matchesBegun = 0 } }) => [name, matchesBegun] as const);
  const gained = sumOf(totals, ([name, total]) => Math.max(0, total - (getOwn(matchesCounted, name) ?? 0)));
  return {
    allocations: (status.allocations ?? 0) + gained,
    matchesCounted: Object.fromEntries(totals.filter(([, total]) => total > 0)),
  };
}
