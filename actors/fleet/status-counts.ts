import type { SetReport } from "../../protocol/messages/index.js";
import type { FleetData } from "../../protocol/records/index.js";
import { getOwn, INT64_MAX, setOwn, type AggregateStatus, type ReplicaCounts } from "../../protocol/resources/index.js";
import { sumOf } from "../pool/sizing-counts.js";
import { sharesPoolWithCanary } from "./plan.js";
import { currentOf } from "./revisions.js";
import { gatesOf } from "./strategy.js";

type Aggregates = Record<string, AggregateStatus>;

const add = (left: number, right: number): number => Math.min(left + right, INT64_MAX);

function sumAggregates(parts: (Aggregates | undefined)[]): Aggregates | undefined {
  let total: Aggregates | undefined;
  for (const [name, part] of parts.flatMap((each) => Object.entries(each ?? {}))) {
    total ??= {};
    const sum = getOwn(total, name) ?? { count: 0, capacity: 0, allocatedCount: 0, allocatedCapacity: 0 };
    setOwn(total, name, {
      count: add(sum.count, part.count),
      capacity: add(sum.capacity, part.capacity),
      allocatedCount: add(sum.allocatedCount, part.allocatedCount),
      allocatedCapacity: add(sum.allocatedCapacity, part.allocatedCapacity),
    });
  }
  return total;
}

function heldPart({ status: { allocatedReplicas, reservedReplicas }, heldTallies }: SetReport): ReplicaCounts {
  const replicas = allocatedReplicas + reservedReplicas;
  return { ...(replicas > 0 && heldTallies), replicas, readyReplicas: 0, allocatedReplicas, reservedReplicas };
}

/** Agones' status fields. Free servers that a release has duplicated are left out, so that they sway no autoscaler. */
export function fleetCounts(data: FleetData, sets: SetReport[]): ReplicaCounts {
  const countsInFull = ({ name }: SetReport): boolean =>
    !gatesOf(data) || name === data.active || (sharesPoolWithCanary(data) && name === currentOf(data).set);
  const parts = sets.map((set): ReplicaCounts => (countsInFull(set) ? set.status : heldPart(set)));
  const players = parts.flatMap((part) => part.players ?? []);
  return {
    replicas: sumOf(parts, (part) => part.replicas),
    readyReplicas: sumOf(parts, (part) => part.readyReplicas),
    reservedReplicas: sumOf(parts, (part) => part.reservedReplicas),
    allocatedReplicas: sumOf(parts, (part) => part.allocatedReplicas),
    counters: sumAggregates(parts.map(({ counters }) => counters)),
    lists: sumAggregates(parts.map(({ lists }) => lists)),
    players:
      players.length === 0
        ? undefined
        : players.reduce((sum, part) => ({
            count: add(sum.count, part.count),
            capacity: add(sum.capacity, part.capacity),
          })),
  };
}
