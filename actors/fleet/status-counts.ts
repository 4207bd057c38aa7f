import type { PoolReport, SetReport } from "../../protocol/messages/index.js";
import type { FleetData } from "../../protocol/records/index.js";
import type { ReplicaCounts } from "../../protocol/resources/index.js";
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
