/** What a set tells its servers and its Fleet's users. */
import { poolAddress, type Address } from "../../protocol/addresses.js";
import type { GameServerSetData } from "../../protocol/records/index.js";
import { announce, explain, reviewAt, send, type Effects } from "../effects.js";
import type { Env } from "../env.js";
import { stemOf } from "../names.js";
import type { SetInventory } from "../pool/inventory/set-inventory.js";
import type { Resize } from "./changes.js";
import { first, STEP_MAX } from "./plan.js";

export function* announceOnFleet(env: Env, reason: string, message: string): Effects {
  const { namespace, pool } = env.self;
  const uid = env.read(poolAddress(namespace, pool))?.data.plan?.fleetUid;
  if (pool && uid) yield { type: "event", reason, message, about: { kind: "Fleet", namespace, name: pool }, uid };
}

export function announceSize({ spec, status, routing }: GameServerSetData, { replicas, env }: Resize): Effects {
  if (replicas === spec.replicas || (status.created === 0 && spec.replicas === 0)) return [];
  const side = routing?.role === "active" ? "active" : "inactive";
  const message = `Scaling ${side} GameServerSet ${env.self.name} from ${spec.replicas} to ${replicas}`;
  return announceOnFleet(env, "ScalingGameServerSet", message);
}

function newServerAddress(env: Env): Address<"GameServer"> {
  const stem = stemOf(env.self.name);
  for (;;) {
    const address = { ...env.self, kind: "GameServer", name: stem + env.newSuffix() } as const;
    if (!env.read(address)) return address;
  }
}

export function* startAndRetireServers({ spec, reason }: GameServerSetData, { decision, env }: Resize): Effects {
  const { retire, mark, create } = decision;
  if (reason) yield explain(reason.message);
  for (const [server, why] of retire) yield send(server, { type: "server.retire", reason: why }, "later");
  for (const server of mark)
    yield send(server, { type: "server.mark", metadata: spec.allocationOverflow ?? {} }, "later");
  for (let made = 0; made < create; made++)
    yield send(newServerAddress(env), { type: "server.create", set: env.self.name }, "later");
  if (create > 0) yield announce("SuccessfulCreate", `Created ${create} GameServers`);
  if (retire.size > 0) yield announce("SuccessfulDelete", `Deleted ${retire.size} GameServers`);
  if (decision.reviewAt !== undefined) yield reviewAt(decision.reviewAt);
}

function whoDeleted(deletedBy: string | undefined, env: Env): string {
  const { kind, namespace, name, pool } = env.self;
  const plan = env.read(poolAddress(namespace, kind === "Pool" ? name : pool))?.data.plan;
  const [owner, by] = !deletedBy && plan?.close === "end" ? ["Fleet", plan.endedBy] : ["set", deletedBy];
  return `its ${owner} was deleted${by ? ` by ${by}` : ""}`;
}

/** Ends some more of the servers, matches included. */
export function* deleteSome(set: SetInventory, deletedBy: string | undefined, env: Env): Effects {
  const reason = { code: "Deleted", message: whoDeleted(deletedBy, env) };
  const left = set.all(["unplaced", "starting", "ready", "failed", "reserved", "allocated", "lost"]);
  for (const server of first(left, STEP_MAX)) yield send(server, { type: "server.delete", reason }, "later");
}
