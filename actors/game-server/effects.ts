/** What a server tells others. */
import type { Address } from "../../protocol/addresses.js";
import { failure } from "../../protocol/errors.js";
import { matchName } from "../../protocol/match-names.js";
import type { SetServerFailed } from "../../protocol/messages/index.js";
import type { GameServerData } from "../../protocol/records/index.js";
import { allocationStatusOf } from "../../protocol/views/game-server.js";
import { grantTo, tellAskers } from "../pool/answers.js";
import { announce, explain, refuse, send, warn, type Effect, type Effects } from "../effects.js";
import type { Env, Got } from "../env.js";
import { setOf, TOO_LARGE, type SdkWrite } from "./changes.js";
import type { ServerEvent } from "./events.js";
import { keepRequestIds } from "./match-end.js";
import { REQUEST_IDS_HELD } from "./match.js";
import { applyAllocationActions } from "./occupancy.js";

/** A failure this soon after Ready, with no match played, casts doubt on the template. */
const EARLY_FAILURE_MS = 10_000;
const EARLY_EXIT_MS = 1000;

function setAddress(name: string, { self }: Env): Address {
  return { kind: "GameServerSet", namespace: self.namespace, name, pool: self.pool };
}

function earliness(data: GameServerData, now: number, withinMs: number): SetServerFailed["early"] {
  if (data.lastAllocatedAt !== undefined) return undefined;
  if (data.readyAt === undefined) return "beforeReady";
  return now - data.readyAt < withinMs ? "afterReady" : undefined;
}

function* tellSet(data: GameServerData, env: Env, faulty: boolean, early: SetServerFailed["early"]): Effects {
  if (data.set === undefined || !data.reason) return;
  const { reason, exit, meta } = data;
  const failed = { server: env.self.name, createdAt: meta.createdAt, reason, exit, faulty, early };
  yield send(setAddress(data.set, env), { type: "set.serverFailed", ...failed });
}

export function* reportFailure(data: GameServerData, { type, env }: ServerEvent, state: string): Effects {
  yield warn(state, data.reason?.message ?? state);
  const early = type === "host.absent" ? undefined : earliness(data, env.now, EARLY_FAILURE_MS);
  if (early && data.set !== undefined && data.host !== undefined)
    yield { type: "avoidHost", owner: data.set, host: data.host, avoidance: { until: env.now + 30_000 } };
  yield* tellSet(data, env, true, early);
}

export function* reportShutdown(data: GameServerData, { type, env }: ServerEvent): Effects {
  yield announce("Shutdown", data.reason?.message ?? "Shutdown");
  const early = earliness(data, env.now, EARLY_EXIT_MS);
  if (early && (type === "sdk.shutdown" || type === "host.sawEnd")) yield* tellSet(data, env, false, early);
}

/** A game that hangs exits only after its failure, and its set shows it to `stadion why`. */
export function* reportExit({ set, exit }: GameServerData, env: Env): Effects {
  if (set === undefined || !exit) return;
  const server = env.self.name;
  const isLastFailure = env.inventory.sets.get(set)?.record?.data.lastFailure?.server === server;
  if (isLastFailure) yield send(setAddress(set, env), { type: "set.serverExited", server, exit });
}

export function* avoidHost({ host, set, attempt }: GameServerData, { reason, env }: Got<"host.refused">): Effects {
  yield explain(reason.message);
  const avoidance = { until: env.now + Math.min(attempt, 10) * 1000, refusal: reason };
  if (host !== undefined) yield { type: "avoidHost", owner: set ?? env.self.name, host, avoidance };
}

const ALLOCATED = announce("Allocated", "Allocated");

export function grant(data: GameServerData, event: Got<"server.allocate">): Effects {
  const { request, env } = event;
  const { counters, lists } = request.spec;
  const before = counters || lists ? env.read({ ...env.self, kind: "GameServer" }) : undefined;
  const warnings = before ? applyAllocationActions(before.data, request.spec).warnings : [];
  const { match } = data;
  const hasIdsToKeep = match?.requestIds?.length === REQUEST_IDS_HELD && match.requestIds.at(-1) === request.requestId;
  return [
    ...warnings.map((warning) => warn("AllocationActionError", warning)),
    ...(hasIdsToKeep ? [keepRequestIds(data, match, env)] : []),
    ALLOCATED,
    ...grantTo(event, allocationStatusOf({ name: env.self.name, data }, setOf(data, env)), env),
  ];
}

export function* warnIfTooLarge({ refusedSteps }: GameServerData, { step }: SdkWrite): Effects {
  const refusal = refusedSteps?.at(-1);
  if (refusal?.step === step && refusal.message === TOO_LARGE) yield warn("SdkCallRefused", TOO_LARGE);
}

export function declineAllocation(_data: GameServerData, { askers, env }: Got<"server.allocate">): Effects {
  return tellAskers(askers, failure("Busy", `GameServer ${env.self.name} cannot be allocated in its state; try again`));
}

export function refuseDelete(_data: GameServerData, { self, state }: Env): Effect {
  return refuse(failure("NotApplicable", `GameServer ${self.name} is ${state}: use --force to end its match`));
}

export function refuseEnd(_data: GameServerData, { matchId, env }: Got<"match.end">): Effect {
  return refuse(failure("NotApplicable", `match ${matchName(env.self.name, matchId)} is not running`));
}

export function refuseState(_data: GameServerData, { state, env }: Got<"api.update">): Effect {
  const message = `a GameServer cannot go from ${env.state} to ${state}; leave status.state as it is, or delete the server`;
  return refuse(failure("Invalid", message, "status.state"));
}
