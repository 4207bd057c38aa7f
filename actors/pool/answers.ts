/** Remembered answers, which make a retry safe. */
import { ACROSS_FLEETS } from "../../protocol/addresses.js";
import { decode, encode } from "../../protocol/codec.js";
import { failure, type Failure } from "../../protocol/errors.js";
import { SHORT_LIVED_MS, type AllocationReply, type ServerAllocate } from "../../protocol/messages/index.js";
import type { Asker, RememberedAnswer } from "../../protocol/records/index.js";
import type { AllocationStatus } from "../../protocol/resources/index.js";
import { send, type Effect } from "../effects.js";
import type { Env } from "../env.js";

/** How long a ticket's answer is kept at least. Once one has expired, the shard drops attempts that are older. */
const FOR_TICKET_MS = 120_000;
/** Only the latest retries of a waiting request are answered: earlier ones have timed out. */
export const ASKERS_MAX = 8;

/** A name holds none of `/`, `:` and `*`, so the three scopes never meet. */
export const answerNames = {
  inPool: (pool: string, requestId: string): string => `${pool}/${requestId}`,
  ofTicket: (pool: string, uid: string): string => `${pool}:${uid}`,
  acrossFleets: (requestId: string): string => ACROSS_FLEETS + requestId,
};

export interface Recalled {
  status?: AllocationStatus;
  refusedAttempt?: number;
}

export function recall(name: string | undefined, env: Env): Recalled | undefined {
  const values = name === undefined ? [] : env.recall(name);
  if (values.length === 0) return undefined;
  const granted = values.find((value) => typeof value !== "number");
  if (granted) return { status: decode(granted) as AllocationStatus };
  return { refusedAttempt: Math.max(...(values as number[])) };
}

export function keptForMs(shortLived: boolean | undefined, env: Env): number {
  return shortLived ? 2 * SHORT_LIVED_MS : env.rememberMs;
}

/** A copy, because the encoder's bytes are part of a much larger buffer. */
export const pack = (status: AllocationStatus): Uint8Array => Buffer.from(encode(status));

export function remember(name: string, value: RememberedAnswer[1], forMs: number): Effect {
  return { type: "remember", name, value, forMs };
}

export function tellAskers(askers: Asker[], reply: AllocationReply, packed?: Uint8Array): Effect[] {
  return askers.map((asker) =>
    "reply" in asker
      ? { type: "answer", route: asker.reply, reply, packed }
      : send(asker.ticket, { type: "ticket.answered", uid: asker.uid, attempt: asker.attempt, reply }),
  );
}

export function grantTo(allocation: ServerAllocate, status: AllocationStatus, env: Env): Effect[] {
  const { askers, answerName, shortLived } = allocation;
  if (answerName === undefined) return tellAskers(askers, status);
  // A ticket may ask again, whatever the setting.
  const isForTicket = askers.some((asker) => "ticket" in asker);
  const forMs = isForTicket ? Math.max(env.rememberMs, FOR_TICKET_MS) : keptForMs(shortLived, env);
  const packed = pack(status);
  return [remember(answerName, packed, forMs), ...tellAskers(askers, status, packed)];
}

/** A ticket moves on once it hears this, so a late copy of its attempt must be refused too. */
export function refuseTo(askers: Asker[], answerName: string | undefined, reply: AllocationReply): Effect[] {
  const attempts = askers.flatMap((asker) => ("ticket" in asker ? asker.attempt : []));
  if (answerName === undefined || attempts.length === 0) return tellAskers(askers, reply);
  return [remember(answerName, Math.max(...attempts), FOR_TICKET_MS), ...tellAskers(askers, reply)];
}

export function unallocated(reason: string): AllocationStatus {
  return { state: "UnAllocated", reason };
}

/** It has the time, so that a caller whose clock is behind ours can tell, and ask again. */
export function pastDeadline({ now }: Env): AllocationStatus {
  return { ...unallocated("the request's deadline has passed"), clusterTime: now };
}

export const TOO_MANY_UNANSWERED: Failure = failure(
  "Busy",
  "this shard holds as many unanswered requests as it may; retry shortly",
);
export const TOO_MANY_ANSWERS: Failure = failure(
  "Busy",
  "the quota of remembered request ids is used up; retry shortly, spread the requests over more fleets, or lower --remember-seconds",
);
