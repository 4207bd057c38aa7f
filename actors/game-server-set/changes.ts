/** What each event does to a set's record, and what the set tells its servers. The chart says when. */
import { hashText, poolAddress, type Address } from "../../protocol/addresses.js";
import type { ApiUpdate, PlannedSet, PoolPlan } from "../../protocol/messages/index.js";
import type { GameServerSetData } from "../../protocol/records/index.js";
import {
  AGONES_API_VERSION,
  FLEET_LABEL,
  LABEL_LENGTH_MAX,
  type GameServerSetSpec,
} from "../../protocol/resources/index.js";
import { afterUpdate, keepIfSame } from "../metadata.js";
import type { SetInventory } from "../pool/inventory/set-inventory.js";
import type { Got, InShard, ShardTurn } from "../shard-turn.js";
import { backOffAfter } from "./back-off.js";
import { first, STEP_MAX, type SetPlan } from "./plan.js";
import { statusOf } from "./status.js";

type Change = Partial<GameServerSetData>;
export type Planned = InShard<{ type: "set.planned"; plan: SetPlan; replicas: number }>;

const SUFFIX_LENGTH = 5;

export function serversOf({ inventory, self }: ShardTurn): SetInventory {
  const set = inventory.sets.get(self.name);
  if (!set) throw new Error(`set ${self.name} is not in its pool's inventory`);
  return set;
}

export function fleetEvent(turn: ShardTurn, reason: string, message: string): void {
  const { namespace, pool } = turn.self;
  const plan = turn.read(poolAddress(namespace, pool))?.data.plan;
  if (pool && plan) turn.eventAbout({ kind: "Fleet", namespace, name: pool }, plan.fleetUid, reason, message);
}

/** The set as its Fleet's plan has it. Its size is not here: that follows at each review. */
export function asPlanned(data: GameServerSetData, planned: PlannedSet, plan: PoolPlan, fleet: string): Change {
  const { scheduling, priorities, allocationOverflow, fleetUid } = plan;
  const owner = { apiVersion: AGONES_API_VERSION, kind: "Fleet", name: fleet, uid: fleetUid };
  const written = {
    ...data.meta,
    labels: { ...data.spec.template.metadata?.labels, ...data.meta.labels, [FLEET_LABEL]: fleet },
    annotations: planned.annotations,
    ownerReferences: [{ ...owner, controller: true, blockOwnerDeletion: true }],
  };
  const routing = keepIfSame(data.routing, planned.routing);
  return {
    ...afterUpdate(data, { meta: written, spec: { ...data.spec, scheduling, priorities, allocationOverflow } }),
    routing,
    reroutings: data.reroutings + (routing === data.routing ? 0 : 1),
  };
}

export function edit(data: GameServerSetData, write: InShard<ApiUpdate>): Change {
  const spec = { ...(write.spec as GameServerSetSpec), template: data.spec.template };
  return afterUpdate(data, { meta: write.meta, spec });
}

export function adoptPlan(data: GameServerSetData, { plan, replicas, turn }: Planned): Change {
  const change: Change = { backOff: plan.backOff, reason: keepIfSame(data.reason, plan.reason) };
  if (plan.create > 0) change.status = { ...data.status, created: data.status.created + plan.create };
  if (replicas === data.spec.replicas) return change;
  if (data.status.created > 0 || data.spec.replicas > 0) {
    const side = data.routing?.role === "active" ? "active" : "inactive";
    fleetEvent(
      turn,
      "ScalingGameServerSet",
      `Scaling ${side} GameServerSet ${turn.self.name} from ${data.spec.replicas} to ${replicas}`,
    );
  }
  return { ...change, ...afterUpdate(data, { meta: data.meta, spec: { ...data.spec, replicas } }) };
}

/** A name is checked only in its own shard, so sets whose long names differ at the end must not share a stem. */
function stemOf(set: string): string {
  const room = LABEL_LENGTH_MAX - SUFFIX_LENGTH - 1;
  if (set.length <= room) return `${set}-`;
  const digest = hashText(set).toString(36);
  return `${set.slice(0, room - digest.length)}${digest}-`;
}

function newServerAddress(turn: ShardTurn): Address<"GameServer"> {
  const stem = stemOf(turn.self.name);
  for (;;) {
    const address = { ...turn.self, kind: "GameServer", name: stem + turn.newSuffix() } as const;
    if (!turn.read(address)) return address;
  }
}

export function carryOut({ spec }: GameServerSetData, { plan, turn }: Planned): void {
  turn.explain(plan.reason.message);
  for (const [server, reason] of plan.retire) turn.sendLater(server, { type: "server.retire", reason });
  for (const server of plan.mark)
    turn.sendLater(server, { type: "server.mark", metadata: spec.allocationOverflow ?? {} });
  for (let made = 0; made < plan.create; made++)
    turn.sendLater(newServerAddress(turn), { type: "server.create", set: turn.self.name });
  if (plan.create > 0) turn.event("SuccessfulCreate", `Created ${plan.create} GameServers`);
  if (plan.retire.size > 0) turn.event("SuccessfulDelete", `Deleted ${plan.retire.size} GameServers`);
  if (plan.reviewAt !== undefined) turn.reviewAt(plan.reviewAt);
}

export function count(data: GameServerSetData, { waiting, turn }: Got<"set.count">): Change {
  return {
    status: keepIfSame(data.status, statusOf(data, serversOf(turn))),
    waiting: keepIfSame(data.waiting, waiting),
  };
}

export function noteFailure(data: GameServerSetData, failed: Got<"set.serverFailed">): Change {
  const { server, reason, exit, turn } = failed;
  return {
    backOff: backOffAfter(data.backOff, failed, turn.now),
    lastFailure: { server, at: turn.now, reason, exit },
    status: failed.faulty ? { ...data.status, failures: data.status.failures + 1 } : data.status,
  };
}

export function noteExit({ lastFailure }: GameServerSetData, { server, exit }: Got<"set.serverExited">): Change {
  return lastFailure?.server === server ? { lastFailure: { ...lastFailure, exit } } : {};
}

/** Ends some more of the servers, matches included. */
export function deleteSome(set: SetInventory, owner: string, turn: ShardTurn): void {
  const reason = { code: "Deleted", message: `its ${owner} was deleted` };
  const left = set.all(["unplaced", "starting", "ready", "failed", "reserved", "allocated", "lost"]);
  for (const server of first(left, STEP_MAX)) turn.sendLater(server, { type: "server.delete", reason });
}
