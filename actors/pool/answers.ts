/** Remembered answers, which make a retry safe. */
import { ACROSS_FLEETS, type Address } from "../../protocol/addresses.js";
import { decode, encode } from "../../protocol/codec.js";
import { failure, type Failure } from "../../protocol/errors.js";
import { SHORT_LIVED_MS, type AllocationReply, type ServerAllocate } from "../../protocol/messages/index.js";
import type { Asker } from "../../protocol/records/index.js";
import type { AllocationStatus } from "../../protocol/resources/index.js";
import { put, send, type Effect } from "../effects.js";
import type { Env } from "../env.js";

/** A pool drops a ticket's attempt that is older than this, so its refusals need be kept only a little longer. */
export const ATTEMPT_AGE_MS_MAX = 60_000;
/** Only the latest retries of a waiting request are answered: earlier ones have timed out. */
export const ASKERS_MAX = 8;

/** A name holds none of `/`, `:` and `*`, so the three scopes never meet. */
export const answerNames = {
  inPool: (pool: string, requestId: string): string => `${pool}/${requestId}`,
  ofTicket: (pool: string, uid: string): string => `${pool}:${uid}`,
  acrossFleets: (requestId: string): string => ACROSS_FLEETS + requestId,
};

function answerAddress(name: string, { self }: Env): Address<"Answer"> {
  return { kind: "Answer", namespace: self.namespace, name, pool: self.kind === "Pool" ? self.name : self.pool };
}

export interface Recalled {
  status?: AllocationStatus;
  refusedAttempt?: number;
}

export function recall(name: string | undefined, env: Env): Recalled | undefined {
  const data = name === undefined ? undefined : env.read(answerAddress(name, env))?.data;
  if (!data) return undefined;
  return { status: data.granted && (decode(data.granted) as AllocationStatus), refusedAttempt: data.refusedAttempt };
}

export function keptForMs(shortLived: boolean | undefined, env: Env): number {
  return shortLived ? 2 * SHORT_LIVED_MS : env.rememberMs;
}

/** A copy, because the encoder's bytes are part of a much larger buffer. */
export const pack = (status: AllocationStatus): Uint8Array => Buffer.from(encode(status));

export function remember(name: string, granted: Uint8Array, forMs: number, env: Env): Effect {
  return put(answerAddress(name, env), { expiresAt: env.now + forMs, granted });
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
  // A ticket may ask again for as long as its attempt is fresh, whatever the setting.
  const isForTicket = askers.some((asker) => "ticket" in asker);
  const forMs = isForTicket ? Math.max(env.rememberMs, 2 * ATTEMPT_AGE_MS_MAX) : keptForMs(shortLived, env);
  const packed = pack(status);
  return [remember(answerName, packed, forMs, env), ...tellAskers(askers, status, packed)];
}

/** A ticket moves on once it hears this, so a late copy of its attempt must be refused too. */
export function refuseTo(askers: Asker[], answerName: string | undefined, reply: AllocationReply, env: Env): Effect[] {
  const attempts = askers.flatMap((asker) => ("ticket" in asker ? asker.attempt : []));
  if (answerName === undefined || attempts.length === 0) return tellAskers(askers, reply);
  const refusedAttempt = Math.max(...attempts, recall(answerName, env)?.refusedAttempt ?? 0);
  const refusal = put(answerAddress(answerName, env), { expiresAt: env.now + 2 * ATTEMPT_AGE_MS_MAX, refusedAttempt });
  return [refusal, ...tellAskers(askers, reply)];
}

export function unallocated(reason: string): AllocationStatus {
  return { state: "UnAllocated", reason };
}

export const PAST_DEADLINE: AllocationStatus = unallocated("the request's deadline has passed");
export const TOO_MANY_UNANSWERED: Failure = failure(
  "Busy",
  "this shard holds as many unanswered requests as it may; retry shortly",
);
export const TOO_MANY_ANSWERS: Failure = failure(
  "Busy",
  "this shard remembers as many requests as it may; retry shortly, or lower --remember-seconds",
);
