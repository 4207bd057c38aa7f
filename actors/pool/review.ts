/**
 * A pool takes its Fleet's plan, and keeps its sets at the sizes that the plan's rules give. Each set works in a turn
 * of its own, ahead of any request: a pool may have any number of sets, and each one's record holds a whole template.
 */
import type { Address } from "../../protocol/addresses.js";
import { encode } from "../../protocol/codec.js";
import { ATTACH_ANNOTATION } from "../../protocol/messages/host-keeper.js";
import type { PlannedSet, PoolPlan, SetResize } from "../../protocol/messages/index.js";
import type { PoolData, Reason, RecordOf } from "../../protocol/records/index.js";
import { annotationsOf, specOf } from "../../protocol/views/game-server.js";
import { reviewAt, send, type Effect, type Effects } from "../effects.js";
import { deleteSome } from "../game-server-set/effects.js";
import { first, STEP_MAX } from "../game-server-set/plan.js";
import { staleServers } from "../game-server-set/selections.js";
import type { ServerRecord } from "../game-server/states.js";
import { isSame } from "../metadata.js";
import type { Decided, Env, Got } from "../env.js";
import type { PoolInventory } from "./inventory/pool-inventory.js";
import type { SetInventory } from "./inventory/set-inventory.js";
import { planPlacement } from "./placement.js";
import { sizeSets, type SetCount, type SizingResult } from "./sizing.js";

const PLACE_AGAIN_MS = 500;
const REROUTED_BYTES_MAX = 256 * 1024;

/** Its decision is absent in a pool without a fleet, whose sets have sizes of their own. */
export type Review = Decided<"pool.review", SizingResult | undefined>;

function setAddress(name: string, { self }: Env): Address<"GameServerSet"> {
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
  const { revision = 0, allocated = "nobody" } = routing ?? {};
  const closed = { revision, role, ready: "nobody", allocated } as const;
  return { name, uid: meta.uid, annotations: meta.annotations, routing: closed, size: { rule: "none" } };
}

/** A set of the plan that does not exist is made, unless the pool closes. */
function assignmentsOf(plan: PoolPlan, { sets }: PoolInventory): PlannedSet[] {
  const closing = plan.close === "end" || plan.close === "drain";
  const names = new Set(plan.sets.map(({ name }) => name));
  return [
    ...plan.sets.filter(({ name, template }) => sets.get(name)?.record ?? (template && !closing)),
    ...[...sets].flatMap(([name, { record }]) => (record && !names.has(name) ? leftOut(record) : [])),
  ];
}

/**
 * Every set hears of the plan before the next request, so allocations see the old routing or the new, never a mix.
 * Those whose routing changes hear in this very turn, and so in one commit, as far as their records fit in it.
 */
export function* assignSets(_pool: PoolData, { env, ...plan }: Got<"pool.plan">): Effects {
  const fleet = { kind: "Fleet", namespace: env.self.namespace, name: env.self.name } as const;
  let bytes = 0;
  for (const planned of assignmentsOf(plan, env.inventory)) {
    const data = env.inventory.sets.get(planned.name)?.record?.data;
    const isRerouted = !isSame(data?.routing, planned.routing);
    if (isRerouted) bytes += encode([data, planned, plan.allocationOverflow]).length;
    const timing = isRerouted && bytes <= REROUTED_BYTES_MAX ? undefined : "next";
    yield send(setAddress(planned.name, env), { type: "set.assign", planned, plan }, timing);
    const message = `Created GameServerSet ${planned.name}`;
    if (!data) yield { type: "event", reason: "CreatingGameServerSet", message, about: fleet, uid: plan.fleetUid };
  }
  yield reviewAt(env.now);
}

/** After a load: the last owner may have committed the plan, and not every set's part of it. */
export function* assignAgain({ plan }: PoolData, env: Env): Effects {
  if (!plan) return;
  for (const planned of assignmentsOf(plan, env.inventory))
    yield send(setAddress(planned.name, env), { type: "set.assign", planned, plan }, "next");
}

export function keepPlan(pool: PoolData, { env, ...plan }: Got<"pool.plan">): Partial<PoolData> {
  const held = plan.close === "if-idle" ? heldInPool(env.inventory) : 0;
  const sets = plan.sets.map(({ template, ...set }) => set);
  const close = plan.close !== "if-idle" ? plan.close : held === 0 ? "drain" : undefined;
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

export function sizesUnder(plan: PoolPlan, pool: PoolData, env: Env): SizingResult & { counts: SetCount[] } {
  const counts = [...env.inventory.sets].map(([name, set]) => countOf(name, set, plan.sizing.restartBefore));
  return { counts, ...sizeSets(plan, counts, pool.memo, env.now) };
}

function isDeleting({ record }: SetInventory): boolean {
  return record?.data.meta.deletedAt !== undefined;
}

/** Deletes a set, or gives it a size. */
function direct({ record }: SetInventory, size: Omit<SetResize, "type"> | undefined): Effect[] {
  if (!record) return [];
  const isDone = !size || record.data.meta.deletedAt !== undefined;
  return [send(record, isDone ? { type: "set.delete" } : { type: "set.resize", ...size }, "next")];
}

function* sizeLooseSets({ inventory }: Env): Effects {
  for (const set of inventory.sets.values()) {
    const replicas = set.record?.data.spec.replicas ?? 0;
    const free = Math.max(0, replicas - set.groups.allocated.size - set.groups.reserved.size);
    yield* direct(set, { replicas, free, reason: { code: "Replicas", message: `spec.replicas is ${replicas}` } });
  }
}

export function sizeAllSets({ plan }: PoolData, { decision, env }: Review): Effects {
  return plan && decision ? sizePlannedSets(plan, decision, env) : sizeLooseSets(env);
}

function* sizePlannedSets(plan: PoolPlan, decision: SizingResult, env: Env): Effects {
  const { restartBefore } = plan.sizing;
  for (const { name, freeTarget, ...size } of decision.sizes) {
    const set = env.inventory.sets.get(name);
    const isUnwanted = set?.size === 0 && !plan.sets.some((planned) => planned.name === name);
    if (set) yield* direct(set, isUnwanted ? undefined : { ...size, restartBefore });
  }
  if (decision.reviewAt !== undefined) yield reviewAt(decision.reviewAt);
}

export function* drainSets(_pool: PoolData, { inventory }: Env): Effects {
  const reason = { code: "Draining", message: "the Fleet is being deleted, and lets its matches finish" };
  for (const set of inventory.sets.values())
    yield* direct(set, set.size === 0 ? undefined : { replicas: 0, free: 0, reason });
}

export function* deleteSets(_pool: PoolData, env: Env): Effects {
  for (const set of env.inventory.sets.values())
    yield* set.record ? direct(set, undefined) : deleteSome(set, undefined, env);
}

export function placeServers(_pool: PoolData, env: Env): Effects {
  const effects: Effect[] = [];
  const waiting: [string, Reason][] = [];
  const needy = [...env.inventory.sets].filter(([, set]) => set.groups.unplaced.size > 0 && !isDeleting(set));
  const offers = needy.length > 0 ? env.hosts.offers() : [];

  function place(owner: string, set: SetInventory, servers: ServerRecord[]): Reason | undefined {
    const [sample] = servers as [ServerRecord];
    const { hosts, waiting: reason } = planPlacement({
      spec: specOf(sample, set.record),
      isAttached: annotationsOf(sample, set.record)?.[ATTACH_ANNOTATION] === "true",
      namespace: env.self.namespace,
      count: servers.length,
      offers,
      siblingsOn: (host) => (set.record && set.onHost.get(host)?.all) ?? 0,
      avoided: env.inventory.avoided.of(owner),
    });
    for (const [index, host] of hosts.entries())
      effects.push(send(servers[index] as ServerRecord, { type: "server.place", host }, "later"));
    if (reason) effects.push(reviewAt(env.now + PLACE_AGAIN_MS));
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
      if (reason && !isSame(reason, server.data.reason))
        effects.push(send(server, { type: "server.wait", reason }, "later"));
    }
  }
  return [...effects, send(env.self, { type: "pool.report", waiting: Object.fromEntries(waiting) }, "later")];
}
