import type { PoolPlan, PoolReport, SetReport } from "../../protocol/messages/index.js";
import type { PoolData } from "../../protocol/records/index.js";
import { getOwn } from "../../protocol/resources/index.js";
import { fingerprintOf } from "../fingerprint.js";
import { statusOf, talliesOver } from "../game-server-set/status.js";
import type { Got, ShardTurn } from "../shard-turn.js";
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
    const heldTallies = talliesOver(data, set, ["reserved", "allocated"]);
    const { reason, lastFailure } = data;
    return {
      name,
      status: statusOf(data, set),
      freeTarget,
      stale: counts[index]?.stale ?? 0,
      heldTallies,
      reason,
      obstacle: OBSTACLES[set.record.state],
      lastFailure,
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
    sets: setReports(plan, pool, turn),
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
