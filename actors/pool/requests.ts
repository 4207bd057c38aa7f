/** A pool's handling of allocation requests: answer, grant, queue or refuse. */
import type { Address } from "../../protocol/addresses.js";
import { failure, type Failure } from "../../protocol/errors.js";
import type { AllocationReply, ServerAllocate } from "../../protocol/messages/index.js";
import type { Asker, PoolData, WaiterData } from "../../protocol/records/index.js";
import { ALLOCATED_BYTES_MAX, wouldOutgrow } from "../game-server/changes.js";
import type { ServerRecord } from "../game-server/states.js";
import { isSame } from "../metadata.js";
import type { Got, ShardTurn } from "../shard-turn.js";
import {
  answerNames,
  ASKERS_MAX,
  ATTEMPT_AGE_MS_MAX,
  PAST_DEADLINE,
  recall,
  refuseTo,
  tellAskers,
  TOO_MANY_ANSWERS,
  TOO_MANY_UNANSWERED,
  unallocated,
} from "./answers.js";
import { chooseServer, explainMiss } from "./choose.js";
import type { Waiter } from "./inventory/wait-queue.js";

export const WAITING_MAX = 10_000;
/** Each change of a server tries one waiting request for each list of selectors. */
export const SELECTOR_LISTS_MAX = 256;
/** How long past its own wait a request stays for a host that is alive but has not said what it runs. */
const SYNC_WAIT_MS = 10_000;
const EXPIRIES_PER_TURN = 100;

type Request = Got<"pool.allocate">;

type Decision =
  | { outcome: "repeat" | "refuse"; reply: AllocationReply }
  | { outcome: "grant"; server: ServerRecord; credit?: number }
  | { outcome: "overfull"; server: ServerRecord }
  | { outcome: "wait" }
  | { outcome: "drop" };

function answerNameOf({ request: { requestId }, ticket, turn }: Request): string | undefined {
  if (ticket) return answerNames.ofTicket(turn.self.name, ticket.uid);
  return requestId === undefined ? undefined : answerNames.inPool(turn.self.name, requestId);
}

function askersOf({ ticket, turn }: Request): Asker[] {
  if (ticket) return [{ ticket: turn.sender as Address<"Ticket">, uid: ticket.uid, attempt: ticket.attempt }];
  const reply = turn.deferReply();
  return reply ? [{ reply }] : [];
}

function waiterAddress(name: string, { self }: ShardTurn): Address<"Waiter"> {
  return { kind: "Waiter", namespace: self.namespace, name, pool: self.name };
}

function earlierWait(event: Request): Waiter | undefined {
  const name = event.turn.inventory.waiting.size > 0 ? answerNameOf(event) : undefined;
  return name === undefined ? undefined : event.turn.read(waiterAddress(name, event.turn));
}

/** `pool` is absent for a fleet that does not exist, or no longer takes allocations. */
function decideOn(pool: PoolData | undefined, event: Request): Decision {
  const { request, ticket, turn } = event;
  const answerName = answerNameOf(event);
  const remembered = recall(answerName, turn);
  if (remembered?.status) return { outcome: "repeat", reply: remembered.status };
  if (ticket && turn.now - ticket.sentAt > ATTEMPT_AGE_MS_MAX) return { outcome: "drop" };
  if (ticket && ticket.attempt <= (remembered?.refusedAttempt ?? -1)) {
    return { outcome: "repeat", reply: unallocated(explainMiss(turn.self.name, request.spec, turn)) };
  }
  if (request.deadline !== undefined && request.deadline <= turn.now)
    return { outcome: "refuse", reply: PAST_DEADLINE };
  if (!pool) {
    const reason = `there is no fleet "${turn.self.name}" in namespace "${turn.self.namespace}", or it is being deleted`;
    return { outcome: "refuse", reply: unallocated(reason) };
  }
  if (earlierWait(event)) return { outcome: "wait" };
  if (answerName !== undefined && !turn.canRemember()) return { outcome: "refuse", reply: TOO_MANY_ANSWERS };

  const { server, credit, awaitsHost } = chooseServer(pool, request.spec, turn);
  if (server && wouldOutgrow(server.data, request.spec, turn)) return { outcome: "overfull", server };
  if (server) return { outcome: "grant", server, credit };
  if (!request.waitSeconds && !awaitsHost) {
    return { outcome: "refuse", reply: unallocated(explainMiss(turn.self.name, request.spec, turn)) };
  }
  const full = whyNoWait(event);
  return full ? { outcome: "refuse", reply: full } : { outcome: "wait" };
}

function whyNoWait({ request, turn }: Request): Failure | undefined {
  const { waiting } = turn.inventory;
  if (waiting.size >= WAITING_MAX)
    return failure("Busy", `${WAITING_MAX} requests already wait for this fleet; retry shortly`);
  if (waiting.selectorLists >= SELECTOR_LISTS_MAX && !waiting.has(request))
    return failure(
      "Busy",
      `requests with ${SELECTOR_LISTS_MAX} different selectors already wait for this fleet; retry shortly`,
    );
  return turn.canHold("Waiter") ? undefined : TOO_MANY_UNANSWERED;
}

/** A Ready server that earlier matches have filled would be chosen every time, so its set replaces it. */
function giveUpOn(server: ServerRecord, turn: ShardTurn): Failure {
  const message = `the metadata and lists of GameServer ${server.name} would pass ${ALLOCATED_BYTES_MAX} bytes`;
  if (server.state !== "Ready" || server.data.set === undefined)
    return failure("Invalid", `${message}: allocate with less, or reuse the keys`);
  turn.send(server, { type: "server.retire", reason: { code: "Overfull", message } });
  return failure("Busy", `${message}, so it is replaced; retry`);
}

// The chart's guards and actions each ask about the same event in a row, so the last decision is kept.
let decided: { event: Request; decision: Decision } | undefined;

export function decide(pool: PoolData | undefined, event: Request): Decision {
  if (decided?.event !== event) decided = { event, decision: decideOn(pool, event) };
  return decided.decision;
}

function handOver(server: ServerRecord, wish: Omit<ServerAllocate, "type">, turn: ShardTurn): void {
  const { request, shortLived, askers, answerName } = wish;
  turn.explain(server.name);
  turn.send(server, { type: "server.allocate", request, shortLived, askers, answerName });
}

export function grant(pool: PoolData, event: Request): void {
  const decision = decide(pool, event);
  if (decision.outcome !== "grant") return;
  const { request, shortLived, turn } = event;
  handOver(decision.server, { request, shortLived, askers: askersOf(event), answerName: answerNameOf(event) }, turn);
}

export function creditAfter(pool: PoolData, event: Request): number | undefined {
  const decision = decide(pool, event);
  return decision.outcome === "grant" ? decision.credit : undefined;
}

/** A refusal also ends an earlier wait under the same id, which is how a caller withdraws one. */
export function answer(pool: PoolData | undefined, event: Request): void {
  const decision = decide(pool, event);
  const { turn } = event;
  if (decision.outcome === "repeat") return tellAskers(askersOf(event), decision.reply, turn);
  if (decision.outcome === "overfull") return refuse(giveUpOn(decision.server, turn), event);
  if (decision.outcome === "refuse") refuse(decision.reply, event);
}

function refuse(reply: AllocationReply, event: Request): void {
  const { turn } = event;
  const waiter = earlierWait(event);
  if (waiter) turn.remove(waiter);
  refuseTo([...(waiter?.data.askers ?? []), ...askersOf(event)], answerNameOf(event), reply, turn);
  turn.explain("error" in reply ? reply.error.message : (reply.reason ?? ""));
}

export function enqueue(_pool: PoolData, event: Request): void {
  const { request, shortLived, turn } = event;
  const earlier = earlierWait(event)?.data;
  const newcomers = askersOf(event).filter((asker) => !earlier?.askers.some((known) => isSame(known, asker)));
  if (earlier && newcomers.length === 0) return;
  const answerName = answerNameOf(event);
  const waiter: WaiterData = {
    // The first body stands, and the latest deadline.
    request: earlier ? { ...earlier.request, deadline: request.deadline } : request,
    answerName,
    shortLived,
    askers: [...(earlier?.askers ?? []), ...newcomers].slice(-ASKERS_MAX),
    order: earlier?.order ?? turn.inventory.waiting.lastOrder + 1,
    expiresAt: Math.max(earlier?.expiresAt ?? 0, turn.now + (request.waitSeconds ?? 0) * 1000),
  };
  turn.put(waiterAddress(answerName ?? turn.newUid(), turn), waiter);
}

function endWait(waiter: Waiter, reply: AllocationReply, turn: ShardTurn): void {
  turn.remove(waiter);
  refuseTo(waiter.data.askers, waiter.data.answerName, reply, turn);
}

/** Serves the first waiting request that a server matches. The shard asks again whenever a server has changed. */
export function serveNext(pool: PoolData, { turn }: Got<"pool.serve">): Partial<PoolData> {
  for (const waiter of turn.inventory.waiting.heads()) {
    const { request, shortLived, askers, answerName, expiresAt } = waiter.data;
    const isLate = (request.deadline ?? Infinity) <= turn.now;
    // After a long outage its caller has surely gone.
    if (isLate || expiresAt + SYNC_WAIT_MS <= turn.now) {
      endWait(waiter, isLate ? PAST_DEADLINE : unallocated("no server came free in time"), turn);
      turn.sendNext(turn.self, { type: "pool.serve" });
      return {};
    }
    const { server, credit } = chooseServer(pool, request.spec, turn);
    if (!server) continue;
    if (wouldOutgrow(server.data, request.spec, turn)) {
      const refusal = giveUpOn(server, turn);
      if (refusal.error.code !== "Busy") endWait(waiter, refusal, turn);
      turn.sendNext(turn.self, { type: "pool.serve" });
      return {};
    }
    turn.remove(waiter);
    handOver(server, { request, shortLived, askers, answerName }, turn);
    return credit === undefined ? {} : { credit };
  }
  return {};
}

/** `pool` is absent once the fleet takes no allocations, which ends every wait. */
export function expireWaits(pool: PoolData | undefined, turn: ShardTurn): void {
  const due: Waiter[] = [];
  let next = Infinity;
  for (const waiter of turn.inventory.waiting) {
    const endsAt = pool ? Math.min(waiter.data.expiresAt, waiter.data.request.deadline ?? Infinity) : 0;
    if (endsAt <= turn.now && due.length < EXPIRIES_PER_TURN) due.push(waiter);
    else next = Math.min(next, endsAt);
  }
  for (const waiter of due) {
    const { request, expiresAt } = waiter.data;
    const giveUpAt = Math.min(expiresAt + SYNC_WAIT_MS, request.deadline ?? Infinity);
    const choice = pool && turn.now < giveUpAt ? chooseServer(pool, request.spec, turn) : {};
    if (choice.server || choice.awaitsHost) next = Math.min(next, turn.now + 100);
    else if (!pool) endWait(waiter, unallocated(`fleet ${turn.self.name} is being deleted`), turn);
    else endWait(waiter, unallocated(explainMiss(turn.self.name, request.spec, turn)), turn);
  }
  if (next < Infinity) turn.reviewAt(next);
}
