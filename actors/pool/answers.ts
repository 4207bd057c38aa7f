/** Remembered answers, which make a retry safe. */
import { ACROSS_FLEETS, BEFORE_CLAIM } from "../../protocol/addresses.js";
import { decode, encode } from "../../protocol/codec.js";
import { failure, type Failure } from "../../protocol/errors.js";
import { SHORT_LIVED_MS, type AllocationReply, type ServerAllocate } from "../../protocol/messages/index.js";
import type { Asker, LoanNote, RememberedAnswer } from "../../protocol/records/index.js";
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
  /** That a claim on the id was refused. */
  ofClaim: (name: string, claim: string): string => name + BEFORE_CLAIM + claim,
};

type Grant = AllocationStatus & { claim?: string };

export interface Recalled {
  /** Never one that has been given back. */
  status?: AllocationStatus;
  /** The claim for which that was granted, if any. */
  claim?: string;
  notes: LoanNote[];
  refusedAttempt?: number;
}

export const isWithdrawn = (claim: string, notes: LoanNote[]): boolean =>
  notes.some((note) => "withdrawn" in note && note.withdrawn === claim);

/** Whether the claim, and everyone who was given the same answer, has withdrawn. A direct caller never does. */
export function isUnheld(claim: string, notes: LoanNote[]): boolean {
  const sharers = notes.flatMap((note) => ("shared" in note && note.shared === claim ? note.by : []));
  return [claim, ...sharers].every((holder) => isWithdrawn(holder, notes));
}

export function recall(name: string | undefined, env: Env): Recalled | undefined {
  const values = name === undefined ? [] : env.recall(name);
  if (values.length === 0) return undefined;
  const [grants, notes, attempts]: [Grant[], LoanNote[], number[]] = [[], [], []];
  for (const value of values) {
    const read = typeof value === "number" ? value : (decode(value) as Grant | LoanNote);
    if (typeof read === "number") attempts.push(read);
    else if ("state" in read) grants.push(read);
    else notes.push(read);
  }
  const held = grants.find(({ claim }) => claim === undefined || !isUnheld(claim, notes));
  if (!held) return { notes, refusedAttempt: Math.max(-1, ...attempts) };
  const { claim, ...status } = held;
  return { status, claim, notes };
}

export function keptForMs(shortLived: boolean | undefined, env: Env): number {
  return shortLived ? 2 * SHORT_LIVED_MS : env.rememberMs;
}

/** A copy, because the encoder's bytes are part of a much larger buffer. */
export const pack = (value: Grant | LoanNote): Uint8Array => Buffer.from(encode(value));

export function remember(name: string, value: RememberedAnswer[1], forMs: number): Effect {
  return { type: "remember", name, value, forMs };
}

export function tellAskers(askers: Asker[], reply: AllocationReply, packed?: Uint8Array): Effect[] {
  return askers.map((asker, index) =>
    "reply" in asker
      ? { type: "answer", route: asker.reply, reply, packed, isCopy: index > 0 }
      : send(asker.ticket, { type: "ticket.answered", uid: asker.uid, attempt: asker.attempt, reply }),
  );
}

export function grantTo(allocation: ServerAllocate, status: AllocationStatus, env: Env): Effect[] {
  const { askers, answerName, shortLived, request } = allocation;
  if (answerName === undefined) return tellAskers(askers, status);
  // A ticket may ask again, whatever the setting.
  const isForTicket = askers.some((asker) => "ticket" in asker);
  const forMs = isForTicket ? Math.max(env.rememberMs, FOR_TICKET_MS) : keptForMs(shortLived, env);
  const packed = pack(status);
  const kept = request.claim === undefined ? packed : pack({ ...status, claim: request.claim });
  return [remember(answerName, kept, forMs), ...tellAskers(askers, status, packed)];
}

/** The claim's Ticket moves on to another cluster once it hears this, so a late copy must be refused too. */
export function rememberRefusal(answerName: string, claim: string): Effect {
  return remember(answerNames.ofClaim(answerName, claim), 0, FOR_TICKET_MS);
}

/** A ticket moves on once it hears this, so a late copy of its attempt must be refused too. */
export function refuseTo(askers: Asker[], answerName: string | undefined, reply: AllocationReply): Effect[] {
  const effects = tellAskers(askers, reply);
  if (answerName === undefined) return effects;
  const attempts = askers.flatMap((asker) => ("ticket" in asker ? asker.attempt : []));
  if (attempts.length > 0) effects.unshift(remember(answerName, Math.max(...attempts), FOR_TICKET_MS));
  for (const claim of new Set(askers.map((asker) => ("reply" in asker ? asker.claim : undefined))))
    if (claim !== undefined) effects.unshift(rememberRefusal(answerName, claim));
  return effects;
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
