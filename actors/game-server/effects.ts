/** What a server tells others. */
import { poolAddress, type Address } from "../../protocol/addresses.js";
import { failure } from "../../protocol/errors.js";
import type { SetServerFailed } from "../../protocol/messages/index.js";
import type { GameServerData } from "../../protocol/records/index.js";
import { allocationStatusOf } from "../../protocol/views/game-server.js";
import { grantTo, tellAskers } from "../pool/answers.js";
import type { Got, ShardTurn } from "../shard-turn.js";
import { setOf, type AnyEvent } from "./changes.js";

/** A failure this soon after Ready, with no match played, casts doubt on the template. */
const EARLY_FAILURE_MS = 10_000;
const EARLY_EXIT_MS = 1000;

function setAddress(name: string, { self }: ShardTurn): Address {
  return { kind: "GameServerSet", namespace: self.namespace, name, pool: self.pool };
}

function earliness(data: GameServerData, now: number, withinMs: number): SetServerFailed["early"] {
  if (data.lastAllocatedAt !== undefined) return undefined;
  if (data.readyAt === undefined) return "beforeReady";
  return now - data.readyAt < withinMs ? "afterReady" : undefined;
}

function tellSet(data: GameServerData, turn: ShardTurn, faulty: boolean, early: SetServerFailed["early"]): void {
  if (data.set === undefined || !data.reason) return;
  const { reason, exit, meta } = data;
  const failed = { server: turn.self.name, createdAt: meta.createdAt, reason, exit, faulty, early };
  turn.send(setAddress(data.set, turn), { type: "set.serverFailed", ...failed });
}

export function reportFailure(data: GameServerData, { type, turn }: AnyEvent, state: string): void {
  turn.warn(state, data.reason?.message ?? state);
  const early = type === "host.absent" ? undefined : earliness(data, turn.now, EARLY_FAILURE_MS);
  if (early && data.set !== undefined && data.host !== undefined) {
    turn.inventory.avoided.note(data.set, data.host, { until: turn.now + 30_000 });
  }
  tellSet(data, turn, true, early);
}

export function reportShutdown(data: GameServerData, { type, turn }: AnyEvent): void {
  turn.event("Shutdown", data.reason?.message ?? "Shutdown");
  const early = earliness(data, turn.now, EARLY_EXIT_MS);
  if (early && (type === "sdk.shutdown" || type === "host.sawEnd")) tellSet(data, turn, false, early);
}

/** A failed game's exit comes after its failure, and its set shows it to `stadion why`. */
export function reportExit({ set, exit }: GameServerData, { turn }: AnyEvent): void {
  if (set === undefined || !exit) return;
  const server = turn.self.name;
  const isLastFailure = turn.inventory.sets.get(set)?.record?.data.lastFailure?.server === server;
  if (isLastFailure) turn.send(setAddress(set, turn), { type: "set.serverExited", server, exit });
}

export function avoidHost({ host, set, attempt }: GameServerData, { reason, turn }: Got<"host.refused">): void {
  if (host === undefined) return;
  const until = turn.now + Math.min(attempt, 10) * 1000;
  turn.inventory.avoided.note(set ?? turn.self.name, host, { until, refusal: reason });
}

export function grant(data: GameServerData, event: Got<"server.allocate">): void {
  const { turn } = event;
  turn.event("Allocated", "Allocated");
  grantTo(event, allocationStatusOf({ name: turn.self.name, data }, setOf(data, turn)), turn);
}

export function declineAllocation(_data: GameServerData, { askers, turn }: Got<"server.allocate">): void {
  tellAskers(askers, failure("Busy", `GameServer ${turn.self.name} cannot be allocated in its state; try again`), turn);
}

export function refuseState(_data: GameServerData, { state, turn }: Got<"api.update">): void {
  const present = turn.read({ ...turn.self, kind: "GameServer" })?.state;
  const message = `a GameServer cannot go from ${present} to ${state}; leave status.state as it is, or delete the server`;
  turn.refuse(failure("Invalid", message, "status.state"));
}

export function openPool(_data: GameServerData, { turn }: AnyEvent): void {
  turn.send(poolAddress(turn.self.namespace, turn.self.pool), { type: "pool.open" });
}
