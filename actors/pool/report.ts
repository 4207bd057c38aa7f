import type { PoolPlan, PoolReport, SetReport } from "../../protocol/messages/index.js";
import type { PoolData } from "../../protocol/records/index.js";
import { getOwn } from "../../protocol/resources/index.js";
import { fingerprintOf } from "../fingerprint.js";
import { statusOf, occupancyOver } from "../game-server-set/status.js";
import type { Got, ShardTurn } from "../shard-turn.js";
import { sumAggregates } from "./inventory/sums.js";
import { sizesUnder } from "./review.js";

const RESEND_MS = 1000;
/** A closed pool is kept this long, so that a plan that arrives late cannot open it again. */
export const CLOSED_POOL_KEPT_MS = 10 * 60_000;

const OBSTACLES: Record<string, SetReport["obstacle"]> = { WaitingForRoom: "no-room", BackingOff: "failures" };

function setReports(plan: PoolPlan, pool: PoolData, turn: ShardTurn): SetReport[] {
  const { sizes, counts } = sizesUnder(plan, pool, turn);
  return sizes.flatMap(({ name, freeTarget }, index) => {
    const set = turn.inventory.sets.get(name);
    if (!set?.record) return [];
    const { data } = set.record;
    const heldOccupancy = occupancyOver(data, set, ["reserved", "allocated"]);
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

type Keyed = Pick<SetReport["heldOccupancy"], "counters" | "lists">;

const sumOver = (parts: Keyed[]): Keyed => ({
  counters: sumAggregates(parts.map(({ counters }) => counters)),
  lists: sumAggregates(parts.map(({ lists }) => lists)),
});

/**
 * One retired set that holds a match carries the counters and lists of all such sets. The Fleet only adds them up, and
 * a thousand keys for each old revision would not fit in a message.
 */
function foldRetired(reports: SetReport[], { inventory }: ShardTurn): SetReport[] {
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

/** Sends a report if it differs from the last one, or if the last one is owed again. */
export function report(pool: PoolData, { type, turn }: { type: string; turn: ShardTurn }): Partial<PoolData> {
  const { plan } = pool;
  if (!plan) return {};
  const content = {
    fleetUid: plan.fleetUid,
    plan: plan.number,
    sets: foldRetired(setReports(plan, pool, turn), turn),
    waiting: turn.inventory.waiting.size,
    closed: pool.forgetAt !== undefined || undefined,
    closeRefused: pool.closeRefused,
  };
  const reported = fingerprintOf(JSON.stringify(content));
  if (reported === pool.reported && type === "pool.report") return {};
  const reportNumber = turn.nextNumber(pool.reportNumber);
  const message: PoolReport = { type: "fleet.poolReported", number: reportNumber, ...content };
  turn.send({ kind: "Fleet", namespace: turn.self.namespace, name: turn.self.name }, message);
  return { reportNumber, reported, resendAt: turn.now + RESEND_MS };
}

export function countSets(_pool: PoolData, { waiting, turn }: Got<"pool.report">): void {
  for (const [name, { record }] of turn.inventory.sets) {
    if (record) turn.sendNext(record, { type: "set.count", waiting: getOwn(waiting, name) });
  }
}
