/** Remembered answers, which make a retry safe. */
import { ACROSS_FLEETS, type Address } from "../../protocol/addresses.js";
import { decode, encode } from "../../protocol/codec.js";
import { failure, type Failure } from "../../protocol/errors.js";
import { SHORT_LIVED_MS, type AllocationReply, type ServerAllocate } from "../../protocol/messages/index.js";
import type { Asker } from "../../protocol/records/index.js";
import type { AllocationStatus } from "../../protocol/resources/index.js";
import type { ShardTurn } from "../shard-turn.js";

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

function answerAddress(name: string, { self }: ShardTurn): Address<"Answer"> {
  return { kind: "Answer", namespace: self.namespace, name, pool: self.kind === "Pool" ? self.name : self.pool };
}

export interface Recalled {
  status?: AllocationStatus;
  refusedAttempt?: number;
}

export function recall(name: string | undefined, turn: ShardTurn): Recalled | undefined {
  const data = name === undefined ? undefined : turn.read(answerAddress(name, turn))?.data;
  return (
    data && { status: data.granted && (decode(data.granted) as AllocationStatus), refusedAttempt: data.refusedAttempt }
  );
}

export function keptForMs(shortLived: boolean | undefined, turn: ShardTurn): number {
  return shortLived ? 2 * SHORT_LIVED_MS : turn.rememberMs;
}

/** Returns the status as it is kept. */
export function remember(name: string, status: AllocationStatus, forMs: number, turn: ShardTurn): Uint8Array {
  // A copy, because the encoder's bytes are part of a much larger buffer.
  const granted = Buffer.from(encode(status));
  turn.put(answerAddress(name, turn), { expiresAt: turn.now + forMs, granted });
  return granted;
}

export function tellAskers(askers: Asker[], reply: AllocationReply, turn: ShardTurn, packed?: Uint8Array): void {
  for (const asker of askers) {
    if ("reply" in asker) turn.answer(asker.reply, reply, packed);
    else turn.send(asker.ticket, { type: "ticket.answered", uid: asker.uid, attempt: asker.attempt, reply });
  }
}

export function grantTo(
  { askers, answerName, shortLived }: ServerAllocate,
  status: AllocationStatus,
  turn: ShardTurn,
): void {
  // A ticket may ask again for as long as its attempt is fresh, whatever the setting.
  const isForTicket = askers.some((asker) => "ticket" in asker);
  const forMs = isForTicket ? Math.max(turn.rememberMs, 2 * ATTEMPT_AGE_MS_MAX) : keptForMs(shortLived, turn);
  tellAskers(askers, status, turn, answerName === undefined ? undefined : remember(answerName, status, forMs, turn));
}

/** A ticket moves on once it hears this, so a late copy of its attempt must be refused too. */
export function refuseTo(
  askers: Asker[],
  answerName: string | undefined,
  reply: AllocationReply,
  turn: ShardTurn,
): void {
  const attempts = askers.flatMap((asker) => ("ticket" in asker ? asker.attempt : []));
  if (answerName !== undefined && attempts.length > 0) {
    const refusedAttempt = Math.max(...attempts, recall(answerName, turn)?.refusedAttempt ?? 0);
    turn.put(answerAddress(answerName, turn), { expiresAt: turn.now + 2 * ATTEMPT_AGE_MS_MAX, refusedAttempt });
  }
  tellAskers(askers, reply, turn);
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
