/**
 * A Ticket whose stops are clusters. Each question has a claim of its own, and leaves only once it is committed. A claim
 * ends in exactly one way: its grant goes to the callers, it is refused, or it becomes a debt.
 */
import type { Address } from "../../protocol/addresses.js";
import { isFailure } from "../../protocol/errors.js";
import { CLUSTER_ANSWER_MS, type ClusterGrant } from "../../protocol/messages/index.js";
import type { ClusterSearch, ClusterStop, TicketData } from "../../protocol/records/index.js";
import { put, remove, type Effects } from "../effects.js";
import type { Env, Got } from "../env.js";
import { keptForMs, pack, remember } from "../pool/answers.js";
import {
  answerName,
  hasAskedEverywhere,
  moveOn,
  reasonIn,
  REST_MS,
  ROUND_MS,
  routeOf,
  tellCallers,
  type Change,
  type TicketEvent,
} from "./search.js";

/** Silence shows only after the wait, so even the only cluster is asked anew this often. */
const LONE_ROUND_MS = 5000;

export const claimOf = ({ uid, attempt }: TicketData): string => `${uid}.${attempt}`;

function debtAddress(claim: string, { self }: Env): Address<"Debt"> {
  return { kind: "Debt", namespace: self.namespace, name: claim, pool: self.name };
}

function stopOf({ attempt, stopCount }: TicketData, event: TicketEvent): ClusterStop {
  const stop = routeOf(event).clusters?.[attempt % stopCount];
  if (!stop) throw new Error("a ticket has lost its route");
  return stop;
}

function withSearch({ acrossClusters }: TicketData, change: Partial<ClusterSearch>): Change {
  return { acrossClusters: { skipped: [], ...acrossClusters, ...change } };
}

const skipReason = ({ acrossClusters }: TicketData, { policy }: ClusterStop): string | undefined =>
  acrossClusters?.skipped.find(([name]) => name === policy)?.[1];

/** A question about an earlier grant is put in the first round only. */
export function isSkipped(ticket: TicketData, event: TicketEvent): boolean {
  const stop = stopOf(ticket, event);
  return skipReason(ticket, stop) !== undefined || (stop.recallOnly === true && hasAskedEverywhere(ticket));
}

function leave(ticket: TicketData, stop: ClusterStop, reason: string | undefined): Change {
  return moveOn(ticket, stop.recallOnly ? undefined : `policy ${stop.policy}: ${reason}`);
}

/** A round may take no time at all: its clusters may be skipped, and Agones lets no request wait. */
function noteRound({ attempt, stopCount, waitUntil }: TicketData, { now }: Env): Change {
  return attempt % stopCount === 0 && now < waitUntil ? { restsUntil: now + REST_MS } : {};
}

export function skipCluster(ticket: TicketData, event: TicketEvent): Change {
  const stop = stopOf(ticket, event);
  return { ...noteRound(ticket, event.env), ...leave(ticket, stop, skipReason(ticket, stop)) };
}

/** The request waits at its first choice, once every other cluster has had its turn. */
function waitMsAt(ticket: TicketData, event: TicketEvent): number {
  const open = (routeOf(event).clusters ?? []).filter((stop) => !stop.recallOnly && !skipReason(ticket, stop));
  const isAlone = open.length === 1;
  if (open[0] !== stopOf(ticket, event) || !(isAlone || hasAskedEverywhere(ticket))) return 0;
  return Math.max(0, Math.min(ticket.waitUntil - event.env.now, isAlone ? LONE_ROUND_MS : ROUND_MS));
}

export function awaitCluster(ticket: TicketData, event: TicketEvent): Change {
  const silentAt = event.env.now + waitMsAt(ticket, event) + CLUSTER_ANSWER_MS;
  return {
    ...noteRound(ticket, event.env),
    ...withSearch(ticket, { silentAt, wasRepeated: event.type === "restored" || undefined }),
  };
}

/** It has no `multiClusterSetting`, so it is never forwarded again. */
export function* askCluster(ticket: TicketData, event: TicketEvent): Effects {
  const { policy, namespace, regions, recallOnly } = stopOf(ticket, event);
  const { multiClusterSetting, ...spec } = ticket.request.spec;
  const { requestId = "" } = ticket.request;
  const waitSeconds = waitMsAt(ticket, event) / 1000 || undefined;
  const request = { spec: { ...spec, regions }, requestId, waitSeconds, claim: claimOf(ticket), recallOnly };
  yield { type: "askCluster", question: { ticket: { ...event.env.self, kind: "Ticket" }, policy, namespace, request } };
}

export function* passGrantOn(ticket: TicketData, event: Got<"ticket.clusterAnswered">): Effects {
  const { reply, claim, env } = event;
  if (isFailure(reply)) return;
  const { policy, namespace, region } = stopOf(ticket, event);
  const lentBy = { policy, namespace, claim, requestId: ticket.request.requestId ?? "" };
  const grant: ClusterGrant = { ...(region !== undefined && { region }), ...reply, lentBy };
  yield remember(answerName(env), pack(grant), keptForMs(ticket.shortLived, env));
  yield* tellCallers(ticket, grant);
}

export function leaveRefusal(ticket: TicketData, event: Got<"ticket.clusterAnswered">): Change {
  const stop = stopOf(ticket, event);
  return {
    ...leave(ticket, stop, reasonIn(event.reply)),
    ...(!stop.recallOnly && withSearch(ticket, { wasRefused: true })),
  };
}

function doubtIn(event: TicketEvent): { reason: string; isSilent: boolean } {
  if (event.type === "deadline")
    return { reason: `no answer came within ${CLUSTER_ANSWER_MS / 1000} s`, isSilent: true };
  if (event.type === "ticket.clusterAnswered" && isFailure(event.reply))
    return { reason: event.reply.error.message, isSilent: event.reply.error.code === "Unavailable" };
  const wasRefused =
    event.type === "ticket.clusterAnswered" && "state" in event.reply && event.reply.state === "UnAllocated";
  return { reason: wasRefused ? "it was asked twice, across a failover" : "the caller had given up", isSilent: false };
}

/** It is committed with the move to the next cluster, and from then on this claim's grant is passed to nobody. */
export function* oweCluster(ticket: TicketData, event: TicketEvent): Effects {
  const { env } = event;
  const { policy, namespace } = stopOf(ticket, event);
  const debt = { policy, namespace, fleet: ticket.acrossClusters?.fleet, requestId: ticket.request.requestId ?? "" };
  yield put(debtAddress(claimOf(ticket), env), { ...debt, since: env.now, ...doubtIn(event) });
}

export function leaveInDoubt(ticket: TicketData, event: TicketEvent): Change {
  const stop = stopOf(ticket, event);
  const { reason, isSilent } = doubtIn(event);
  const skipped = [...(ticket.acrossClusters?.skipped ?? []), [stop.policy, reason] as [string, string]];
  return { ...leave(ticket, stop, reason), ...(isSilent && withSearch(ticket, { skipped })) };
}

export function* dropDebt({ claim, event, env }: Got<"ticket.settled">): Effects {
  const debt = env.read(debtAddress(claim, env));
  if (!debt) return;
  yield remove(debt);
  const about = { kind: "GameServerAllocationPolicy", namespace: debt.namespace, name: debt.data.policy } as const;
  if (event) yield { type: "event", about, ...event };
}
