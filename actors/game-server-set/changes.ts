/** What each event does to a set's record. The chart says when. */
import type { GameServerSetData } from "../../protocol/records/index.js";
import { AGONES_API_VERSION, FLEET_LABEL, type GameServerSetSpec } from "../../protocol/resources/index.js";
import { afterUpdate, keepIfSame } from "../metadata.js";
import type { SetInventory } from "../pool/inventory/set-inventory.js";
import type { Decided, Env, Got } from "../env.js";
import { backOffAfter } from "./back-off.js";
import type { SetPlan } from "./plan.js";
import { statusOf } from "./status.js";

type Change = Partial<GameServerSetData>;
export type Resize = Decided<"set.resize", SetPlan>;

export function serversOf({ inventory, self }: Env): SetInventory {
  const set = inventory.sets.get(self.name);
  if (!set) throw new Error(`set ${self.name} is not in its pool's inventory`);
  return set;
}

/** The set as its Fleet's plan has it. Its size is not here: that follows at each review. */
export function asPlanned(data: GameServerSetData, { planned, plan, env }: Got<"set.assign">): Change {
  const fleet = env.self.pool ?? "";
  const { scheduling, priorities, allocationOverflow, fleetUid } = plan;
  const owner = { apiVersion: AGONES_API_VERSION, kind: "Fleet", name: fleet, uid: fleetUid };
  const written = {
    ...data.meta,
    labels: { ...data.spec.template.metadata?.labels, ...data.meta.labels, [FLEET_LABEL]: fleet },
    annotations: planned.annotations,
    ownerReferences: [{ ...owner, controller: true, blockOwnerDeletion: true }],
  };
  const routing = keepIfSame(data.routing, planned.routing);
  const isNewRelease =
    data.routing && (data.routing.revision !== routing?.revision || data.retries !== planned.retries);
  return {
    retries: planned.retries,
    releasedAt: isNewRelease ? env.now : data.releasedAt,
    ...afterUpdate(data, { meta: written, spec: { ...data.spec, scheduling, priorities, allocationOverflow } }),
    routing,
    reroutings: data.reroutings + (routing === data.routing ? 0 : 1),
  };
}

export function edit(data: GameServerSetData, write: Got<"api.update">): Change {
  const spec = { ...(write.spec as GameServerSetSpec), template: data.spec.template };
  return afterUpdate(data, { meta: write.meta, spec });
}

export function noteSize(data: GameServerSetData, { decision: { backOff, create }, replicas }: Resize): Change {
  const status = create > 0 ? { ...data.status, created: data.status.created + create } : data.status;
  if (replicas === data.spec.replicas) return { backOff, status };
  return { backOff, status, ...afterUpdate(data, { meta: data.meta, spec: { ...data.spec, replicas } }) };
}

export function count(data: GameServerSetData, { waiting, env }: Got<"set.count">): Change {
  return {
    status: keepIfSame(data.status, statusOf(data, serversOf(env))),
    waiting: keepIfSame(data.waiting, waiting),
  };
}

export function noteFailure(data: GameServerSetData, failed: Got<"set.serverFailed">): Change {
  const { server, reason, exit, env } = failed;
  return {
    backOff: backOffAfter(data.backOff, failed, env.now),
    lastFailure: { server, at: env.now, reason, exit },
    status: failed.faulty ? { ...data.status, failures: data.status.failures + 1 } : data.status,
  };
}

export function noteExit({ lastFailure }: GameServerSetData, { server, exit }: Got<"set.serverExited">): Change {
  return lastFailure?.server === server ? { lastFailure: { ...lastFailure, exit } } : {};
}
