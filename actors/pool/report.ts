import type { PoolPlan, PoolReport, SetReport } from "../../protocol/messages/index.js";
import type { PoolData } from "../../protocol/records/index.js";
import { getOwn, type ReplicaCounts } from "../../protocol/resources/index.js";
import { fingerprintOf } from "../fingerprint.js";
import { statusOf, occupancyOver } from "../game-server-set/status.js";
import { send, type Effect, type Effects } from "../effects.js";
import type { Env, Got } from "../env.js";
import { closedRoomOf } from "./closed-room.js";
import { NO_SET } from "./inventory/pool-inventory.js";
import { sumAggregates } from "./inventory/sums.js";
import { sizesUnder } from "./review.js";

/** A closed pool is kept this long, so that a plan that arrives late cannot open it again. */
export const CLOSED_POOL_KEPT_MS = 10 * 60_000;

const OBSTACLES: Record<string, SetReport["obstacle"]> = { WaitingForRoom: "no-room", BackingOff: "failures" };

function setReports(plan: PoolPlan, pool: PoolData, env: Env): SetReport[] {
  const { sizes, counts } = sizesUnder(plan, pool, env);
  return sizes.flatMap(({ name, freeTarget }, index) => {
    const set = env.inventory.sets.get(name);
    if (!set?.record) return [];
    const { data } = set.record;
    const heldOccupancy = occupancyOver(data.spec.template.spec, set, ["reserved", "allocated"]);
    const { reason, lastFailure } = data;
    return {
      name,
      status: statusOf(data, set),
      freeTarget,
      stale: counts[index]?.stale ?? 0,
      heldOccupancy,
      reason,
      obstacle: OBSTACLES[set.record.state],
      lastFailure,
    };
  });
}

/** They count against the fleet's replicas, so an autoscaler that did not see them would keep too small a buffer. */
function adoptedMatches({ inventory }: Env): ReplicaCounts | undefined {
  const set = inventory.sets.get(NO_SET);
  const [sample] = set?.all(["allocated", "reserved"]) ?? [];
  if (!set || !sample?.data.spec) return undefined;
  const [allocatedReplicas, reservedReplicas] = [set.groups.allocated.size, set.groups.reserved.size];
  return {
    replicas: allocatedReplicas + reservedReplicas,
    readyReplicas: 0,
    allocatedReplicas,
    reservedReplicas,
    ...occupancyOver(sample.data.spec, set, ["reserved", "allocated"]),
  };
}

type Keyed = Pick<SetReport["heldOccupancy"], "counters" | "lists">;

const sumOver = (parts: Keyed[]): Keyed => ({
  counters: sumAggregates(parts.map(({ counters }) => counters)),
  lists: sumAggregates(parts.map(({ lists }) => lists)),
});

/**
 * One retired set that holds a match carries the counters and lists of all such sets. The Fleet only adds them up, and
 * a thousand keys for each old revision would not fit in a message.
 */
function foldRetired(reports: SetReport[], { inventory }: Env): SetReport[] {
  const retired = reports.filter(({ name, status }) => {
    const isRetired = inventory.sets.get(name)?.record?.data.routing?.role === "retired";
    return isRetired && status.allocatedReplicas + status.reservedReplicas > 0;
  });
  return reports.map((each) => {
    if (!retired.includes(each)) return each;
    const carried = each === retired[0] ? retired : [];
    return {
      ...each,
      status: { ...each.status, ...sumOver(carried.map(({ status }) => status)) },
      heldOccupancy: { ...each.heldOccupancy, ...sumOver(carried.map(({ heldOccupancy }) => heldOccupancy)) },
    };
  });
}

/** The pool's own event: what it would report now. */
export interface Counted {
  type: "pool.counted";
  env: Env;
  /** Absent in a pool without a fleet. */
  report?: Omit<PoolReport, "type" | "number">;
  fingerprint?: string;
  /** It goes out even if the last one said the same. */
  isOwed: boolean;
}

export function countPool(pool: PoolData, { type, env }: { type: string; env: Env }): Counted {
  const { plan } = pool;
  const report = plan && {
    fleetUid: plan.fleetUid,
    plan: plan.number,
    sets: foldRetired(setReports(plan, pool, env), env),
    adopted: adoptedMatches(env),
    waiting: env.inventory.waiting.size,
    closedRoom: closedRoomOf(env),
    isAtQuota: !env.canRemember() || undefined,
    closed: pool.forgetAt !== undefined || undefined,
    closeRefused: pool.closeRefused,
  };
  const fingerprint = report && fingerprintOf(JSON.stringify(report));
  return { type: "pool.counted", env, report, fingerprint, isOwed: type !== "pool.report" };
}

export function sendReport({ reportNumber: number }: PoolData, { report, env: { self } }: Counted): Effect[] {
  const fleet = { kind: "Fleet", namespace: self.namespace, name: self.name } as const;
  return report ? [send(fleet, { type: "fleet.poolReported", number, ...report })] : [];
}

export function* countSets(_pool: PoolData, { waiting, env }: Got<"pool.report">): Effects {
  for (const [name, { record }] of env.inventory.sets) {
    if (record) yield send(record, { type: "set.count", waiting: getOwn(waiting, name) }, "next");
  }
}
