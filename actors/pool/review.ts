/** A pool takes its Fleet's plan, and keeps its sets at the sizes that the plan's rules give. */
import type { Address } from "../../protocol/addresses.js";
import type { PlannedSet, PoolPlan } from "../../protocol/messages/index.js";
import type { PoolData, Reason, RecordOf } from "../../protocol/records/index.js";
import { specOf } from "../../protocol/views/game-server.js";
import { deleteSome } from "../game-server-set/changes.js";
import { first, STEP_MAX } from "../game-server-set/plan.js";
import { staleServers } from "../game-server-set/selections.js";
import type { ServerRecord } from "../game-server/states.js";
import { isSame, keepIfSame } from "../metadata.js";
import type { Got, ShardTurn } from "../shard-turn.js";
import { NO_SET, type PoolInventory } from "./inventory/pool-inventory.js";
import type { SetInventory } from "./inventory/set-inventory.js";
import { planPlacement } from "./placement.js";
import { sizeSets, type SetCount, type SizingResult } from "./sizing.js";

const PLACE_AGAIN_MS = 500;

export function setAddress(name: string, { self }: ShardTurn): Address<"GameServerSet"> {
  return { kind: "GameServerSet", namespace: self.namespace, name, pool: self.name };
}

export function heldInPool({ sets }: PoolInventory): number {
  let held = 0;
  for (const { groups } of sets.values()) held += groups.allocated.size + groups.reserved.size;
  return held;
}

/** A set that the plan leaves out gives no more Ready servers. Its matches can still be joined. */
function leftOut({ name, data: { meta, routing } }: RecordOf<"GameServerSet">): PlannedSet {
  const role = routing?.role === "preview" ? "preview" : "retired";
  const closed = {
    revision: routing?.revision ?? 0,
    role,
    ready: "nobody",
    allocated: routing?.allocated ?? "nobody",
  } as const;
  return { name, uid: meta.uid, annotations: meta.annotations, routing: closed, size: { rule: "none" } };
}

/** All sets hear of the plan in this one turn, so allocations see the old routing or the new, never a mix. */
export function assignSets(_pool: PoolData, { turn, ...plan }: Got<"pool.plan">): void {
  const closing = plan.close === "end" || plan.close === "drain";
  for (const planned of plan.sets) {
    const isNew = !turn.inventory.sets.get(planned.name)?.record;
    if (isNew && (!planned.template || closing)) continue;
    turn.send(setAddress(planned.name, turn), { type: "set.assign", planned, plan });
    const fleet = { kind: "Fleet", namespace: turn.self.namespace, name: turn.self.name } as const;
    if (isNew) turn.eventAbout(fleet, plan.fleetUid, "CreatingGameServerSet", `Created GameServerSet ${planned.name}`);
  }
  for (const [name, { record }] of turn.inventory.sets) {
    if (!record || plan.sets.some((planned) => planned.name === name)) continue;
    turn.send(record, { type: "set.assign", planned: leftOut(record), plan });
  }
  turn.reviewAt(turn.now);
}

export function keepPlan(pool: PoolData, { turn, ...plan }: Got<"pool.plan">): Partial<PoolData> {
  const held = plan.close === "if-idle" ? heldInPool(turn.inventory) : 0;
  const sets = plan.sets.map(({ template, ...set }) => set);
  const close = plan.close !== "if-idle" ? plan.close : held === 0 ? "end" : undefined;
  const isSameWeight = plan.canaryWeight === pool.plan?.canaryWeight && plan.fleetUid === pool.plan?.fleetUid;
  return {
    plan: { ...plan, sets, close },
    closeRefused: held || undefined,
    credit: isSameWeight ? pool.credit : 0,
    forgetAt: undefined,
  };
}

function countOf(name: string, set: SetInventory, restartBefore: number | undefined): SetCount {
  const { unplaced, starting, ready, allocated, reserved } = set.groups;
  const stale = (which: "ready" | "starting"): number =>
    restartBefore === undefined ? 0 : staleServers(set, restartBefore, which).size;
  const counts = {
    ready: ready.size,
    starting: unplaced.size + starting.size,
    allocated: allocated.size,
    reserved: reserved.size,
  };
  return {
    name,
    ...counts,
    ending: set.size - counts.ready - counts.starting - counts.allocated - counts.reserved,
    stale: stale("ready") + stale("starting"),
    staleReady: stale("ready"),
    replicas: set.record?.data.spec.replicas ?? 0,
  };
}

export function sizesUnder(
  plan: PoolPlan,
  pool: PoolData,
  { inventory, now }: ShardTurn,
): SizingResult & { counts: SetCount[] } {
  const counts = [...inventory.sets].map(([name, set]) => countOf(name, set, plan.sizing.restartBefore));
  return { counts, ...sizeSets(plan, counts, pool.memo, now) };
}

function isDeleting({ record }: SetInventory): boolean {
  return record?.data.meta.deletedAt !== undefined;
}

function sizeLooseSets(turn: ShardTurn): void {
  for (const set of turn.inventory.sets.values()) {
    if (!set.record) continue;
    const { replicas } = set.record.data.spec;
    const free = Math.max(0, replicas - set.groups.allocated.size - set.groups.reserved.size);
    const reason = { code: "Replicas", message: `spec.replicas is ${replicas}` };
    // Turns of their own, because a namespace may have any number of sets.
    turn.sendNext(
      set.record,
      isDeleting(set) ? { type: "set.delete" } : { type: "set.resize", replicas, free, reason },
    );
  }
}

/** An adopted server has no set to clear it away when it fails. */
function clearOrphans(turn: ShardTurn): void {
  const reason = { code: "Replaced", message: "it has no set, and its match is over" };
  const over = turn.inventory.sets.get(NO_SET)?.all(["failed", "ready"]) ?? [];
  for (const server of first(over, STEP_MAX)) turn.sendLater(server, { type: "server.retire", reason });
}

export function sizeAllSets(pool: PoolData, { turn }: Got<"pool.review">): Partial<PoolData> {
  const { plan } = pool;
  if (!plan) {
    sizeLooseSets(turn);
    return {};
  }
  const { sizes, memo, reviewAt } = sizesUnder(plan, pool, turn);
  const { restartBefore } = plan.sizing;
  for (const { name, freeTarget, ...size } of sizes) {
    const set = turn.inventory.sets.get(name);
    if (!set?.record) continue;
    const isUnwanted = set.size === 0 && !plan.sets.some((planned) => planned.name === name);
    turn.send(
      set.record,
      isUnwanted || isDeleting(set) ? { type: "set.delete" } : { type: "set.resize", ...size, restartBefore },
    );
  }
  clearOrphans(turn);
  if (reviewAt !== undefined) turn.reviewAt(reviewAt);
  return { memo: keepIfSame(pool.memo, memo) };
}

export function drainSets(_pool: PoolData, { turn }: Got<"pool.review">): void {
  const reason = { code: "Draining", message: "the Fleet is being deleted, and lets its matches finish" };
  for (const set of turn.inventory.sets.values()) {
    if (!set.record) continue;
    const isDone = set.size === 0 || isDeleting(set);
    turn.send(set.record, isDone ? { type: "set.delete" } : { type: "set.resize", replicas: 0, free: 0, reason });
  }
  clearOrphans(turn);
}

export function deleteSets(_pool: PoolData, { turn }: Got<"pool.review">): void {
  for (const set of turn.inventory.sets.values()) {
    if (set.record) turn.send(set.record, { type: "set.delete" });
    else deleteSome(set, "Fleet", turn);
  }
}

export function placeServers(_pool: PoolData, { turn }: Got<"pool.place">): void {
  const waiting: [string, Reason][] = [];
  const needy = [...turn.inventory.sets].filter(([, set]) => set.groups.unplaced.size > 0 && !isDeleting(set));
  const offers = needy.length > 0 ? turn.hosts.offers() : [];
  turn.inventory.avoided.expire(turn.now);

  function place(owner: string, set: SetInventory, servers: ServerRecord[]): Reason | undefined {
    const [sample] = servers as [ServerRecord];
    const { hosts, waiting: reason } = planPlacement({
      spec: specOf(sample, set.record),
      count: servers.length,
      offers,
      siblingsOn: (host) => (set.record && set.onHost.get(host)?.all) ?? 0,
      avoided: turn.inventory.avoided.of(owner),
    });
    hosts.forEach((host, index) => turn.sendLater(servers[index] as ServerRecord, { type: "server.place", host }));
    if (reason) turn.reviewAt(turn.now + PLACE_AGAIN_MS);
    return reason;
  }

  for (const [name, set] of needy) {
    if (set.record) {
      const reason = place(name, set, [...first(set.groups.unplaced, 2 * STEP_MAX)]);
      if (reason) waiting.push([name, reason]);
      continue;
    }
    for (const server of set.groups.unplaced) {
      const reason = place(server.name, set, [server]);
      if (reason && !isSame(reason, server.data.reason)) turn.sendLater(server, { type: "server.wait", reason });
    }
  }
  turn.sendLater(turn.self, { type: "pool.report", waiting: Object.fromEntries(waiting) });
}
