/** A new allocation request: what a pool decides, and how it grants, queues or refuses. */
import type { Address } from "../../protocol/addresses.js";
import { failure, type Failure } from "../../protocol/errors.js";
import type { AllocationReply } from "../../protocol/messages/index.js";
import type { Asker, PoolData, WaiterData } from "../../protocol/records/index.js";
import { DEFER_REPLY, explain, put, remove, send, type Effect, type Effects } from "../effects.js";
import type { Env, Got } from "../env.js";
import { ALLOCATED_BYTES_MAX, wouldOutgrow } from "../game-server/changes.js";
import type { ServerRecord } from "../game-server/states.js";
import { isSame } from "../metadata.js";
import {
  answerNames,
  ASKERS_MAX,
  pastDeadline,
  recall,
  refuseTo,
  tellAskers,
  TOO_MANY_ANSWERS,
  TOO_MANY_UNANSWERED,
  unallocated,
} from "./answers.js";
import { chooseServer } from "./choose.js";
import {
  abandons,
  answerFromMemory,
  planWithdrawal,
  share,
  tellFromMemory,
  tellWithdrawal,
  type Repeat,
} from "./claims.js";
import type { Waiter } from "./inventory/wait-queue.js";
import { explainMiss } from "./misses.js";
import { asWaiting, isOutsideRegions } from "./regions.js";

export const WAITING_MAX = 10_000;
/** Each change of a server tries one waiting request for each list of selectors. */
export const SELECTOR_LISTS_MAX = 256;

type Request = Got<"pool.allocate">;

/** A `server` is granted or, if it is overfull, replaced. A `reply` is repeated, or is a refusal. */
export interface Decision {
  outcome: "repeat" | "grant" | "overfull" | "wait" | "refuse";
  server?: ServerRecord;
  reply?: AllocationReply;
  /** In place of `reply`, for a request that does not come from a Ticket. */
  fromMemory?: Repeat;
  /** The canary's credit after a grant that counts towards its share. */
  credit?: number;
}

function answerNameOf({ request: { requestId }, ticket, env }: Request): string | undefined {
  if (ticket) return answerNames.ofTicket(env.self.name, ticket.uid);
  return requestId === undefined ? undefined : answerNames.inPool(env.self.name, requestId);
}

function askersOf({ request: { claim }, ticket, env }: Request): Asker[] {
  if (ticket) return [{ ticket: env.sender as Address<"Ticket">, uid: ticket.uid, attempt: ticket.attempt }];
  if (!env.replyTo) return [];
  return [claim === undefined ? { reply: env.replyTo } : { reply: env.replyTo, claim }];
}

function waiterAddress(name: string, { self }: Env): Address<"Waiter"> {
  return { kind: "Waiter", namespace: self.namespace, name, pool: self.name };
}

function earlierWait(event: Request): Waiter | undefined {
  const name = event.env.inventory.waiting.size > 0 ? answerNameOf(event) : undefined;
  return name === undefined ? undefined : event.env.read(waiterAddress(name, event.env));
}

/** For a copy of a request that has been answered. */
function decideOnCopy(event: Request): Decision | undefined {
  const { request, ticket, env } = event;
  const name = answerNameOf(event);
  if (!ticket) {
    const fromMemory = name === undefined ? undefined : answerFromMemory(name, request, env);
    return fromMemory && { outcome: "repeat", fromMemory };
  }
  const remembered = recall(name, env);
  if (remembered?.status) return { outcome: "repeat", reply: remembered.status };
  if (ticket.attempt > (remembered?.refusedAttempt ?? -1)) return undefined;
  return { outcome: "repeat", reply: unallocated(explainMiss(env.self.name, request.spec, env)) };
}

export function decide(pool: PoolData, event: Request): Decision {
  const { request, ticket, env } = event;
  const onCopy = decideOnCopy(event);
  if (onCopy) return onCopy;
  if (request.deadline !== undefined && request.deadline <= env.now)
    return { outcome: "refuse", reply: pastDeadline(env) };
  if (earlierWait(event)) return { outcome: "wait" };
  if ((ticket || request.requestId !== undefined) && !env.canRemember())
    return { outcome: "refuse", reply: TOO_MANY_ANSWERS };

  const { server, credit, awaitsHost } = chooseServer(pool, request.spec, env);
  if (server && wouldOutgrow(server.data, request.spec, env)) return overfull(server);
  if (server) return { outcome: "grant", server, credit };
  const mayWait = awaitsHost || (request.waitSeconds && !isOutsideRegions(request, env.inventory));
  const reply = mayWait ? whyNoWait(event) : unallocated(explainMiss(env.self.name, request.spec, env));
  return { outcome: reply ? "refuse" : "wait", reply };
}

function whyNoWait({ request, env }: Request): Failure | undefined {
  const { waiting } = env.inventory;
  if (waiting.size >= WAITING_MAX)
    return failure("Busy", `${WAITING_MAX} requests already wait for this fleet; retry shortly`);
  if (waiting.selectorLists >= SELECTOR_LISTS_MAX && !waiting.has(asWaiting(request, env.inventory)))
    return failure(
      "Busy",
      `requests with ${SELECTOR_LISTS_MAX} different selectors already wait for this fleet; retry shortly`,
    );
  return env.canHold("Waiter") ? undefined : TOO_MANY_UNANSWERED;
}

const overfullMessage = ({ name }: ServerRecord): string =>
  `the metadata and lists of GameServer ${name} would pass ${ALLOCATED_BYTES_MAX} bytes`;

/** A Ready server that earlier matches have filled would be chosen every time, so its set replaces it. */
export function overfull(server: ServerRecord): Decision {
  const message = overfullMessage(server);
  return server.state === "Ready" && server.data.set !== undefined
    ? { outcome: "overfull", server, reply: failure("Busy", `${message}, so it is replaced; retry`) }
    : { outcome: "refuse", reply: failure("Invalid", `${message}: allocate with less, or reuse the keys`) };
}

export function* replaceOverfull({ server }: Decision): Effects {
  if (server)
    yield send(server, { type: "server.retire", reason: { code: "Overfull", message: overfullMessage(server) } });
}

export function handOver(
  server: ServerRecord,
  { request, shortLived, askers, answerName }: Omit<WaiterData, "order" | "expiresAt">,
): Effect[] {
  return [explain(server.name), send(server, { type: "server.allocate", request, shortLived, askers, answerName })];
}

export function grant(event: Request, { server }: Decision): Effects {
  const { request, shortLived } = event;
  if (!server) return [];
  const answerName = answerNameOf(event);
  return [DEFER_REPLY, ...handOver(server, { request, shortLived, askers: askersOf(event), answerName })];
}

export function repeat(event: Request, { reply, fromMemory }: Decision): Effects {
  if (fromMemory) return tellFromMemory(event.request, fromMemory, event.env);
  return reply ? [DEFER_REPLY, ...tellAskers(askersOf(event), reply)] : [];
}

/** A refusal also ends an earlier wait under the same id, which is how a caller withdraws one. */
export function* refuse(event: Request, reply: AllocationReply | undefined): Effects {
  if (!reply) return;
  const waiter = earlierWait(event);
  yield DEFER_REPLY;
  if (waiter) yield remove(waiter);
  yield* refuseTo([...(waiter?.data.askers ?? []), ...askersOf(event)], answerNameOf(event), reply);
  yield explain("error" in reply ? reply.error.message : (reply.reason ?? ""));
}

export function sayClosed(event: Request): Effects {
  const { name, namespace } = event.env.self;
  return refuse(event, unallocated(`there is no fleet "${name}" in namespace "${namespace}", or it is being deleted`));
}

/** A remembered answer outlives its fleet. */
export function answerWithoutPool(event: Request): Effects {
  const onCopy = decideOnCopy(event);
  return onCopy ? repeat(event, onCopy) : sayClosed(event);
}

export function* enqueue(event: Request): Effects {
  const { request, shortLived, env } = event;
  yield DEFER_REPLY;
  const earlier = earlierWait(event)?.data;
  const newcomers = askersOf(event).filter((asker) => !earlier?.askers.some((known) => isSame(known, asker)));
  if (earlier && newcomers.length === 0) return;
  const answerName = answerNameOf(event);
  if (answerName !== undefined && !event.ticket) yield* share(answerName, earlier?.request.claim, request, env);
  yield put(waiterAddress(answerName ?? env.newUid(), env), {
    // The first body stands, and the latest deadline.
    request: earlier ? { ...earlier.request, deadline: request.deadline } : asWaiting(request, env.inventory),
    answerName,
    shortLived,
    askers: [...(earlier?.askers ?? []), ...newcomers].slice(-ASKERS_MAX),
    order: earlier?.order ?? env.inventory.waiting.lastOrder + 1,
    expiresAt: Math.max(earlier?.expiresAt ?? 0, env.now + (request.waitSeconds ?? 0) * 1000),
  });
}

/** It also ends the claim's wait, unless another request shares that. */
export function* withdrawClaim({ requestId, claim, env }: Got<"loan.withdraw">): Effects {
  const name = answerNames.inPool(env.self.name, requestId);
  const withdrawal = planWithdrawal(name, claim, env);
  const waiter = env.read(waiterAddress(name, env));
  if (waiter && abandons(withdrawal, waiter.data.request)) {
    yield remove(waiter);
    yield* tellAskers(waiter.data.askers, unallocated("the request was withdrawn"));
  }
  yield* tellWithdrawal(withdrawal, env);
}
