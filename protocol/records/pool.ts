import type { ReplyRoute } from "../codec.js";
import type { PlannedSet, PoolPlan, SetRouting, SetStatus, SetFailure } from "../messages/pool.js";
import type { AllocationRequest, GameServerSetSpec, MatchOutcome } from "../resources/index.js";
import type { SizingMemo } from "../messages/sizing.js";
import type { Address } from "../addresses.js";
import type { ClusterSearch, ClusterStop } from "./clusters.js";
import type { Reason, StoredMeta } from "./meta.js";

export interface PoolData {
  /** The latest plan, without its templates: the sets hold those. Absent in a loose pool. */
  plan?: PoolPlan;
  /** How much of the next allocation the canary has earned, out of 100. */
  credit: number;
  /** The numbers of the last report made, and of the last that the Fleet acknowledged while it was the latest. */
  reportNumber: number;
  reportSeen: number;
  /** A digest of the last report, so that an unchanged one is not sent. */
  reported?: string;
  /** The number of held servers that made the pool refuse the plan's close. */
  closeRefused?: number;
  memo?: SizingMemo;
  /** A closed pool stays until then, to refuse plans that arrive late. */
  forgetAt?: number;
}

/** Rounds of servers that failed in a row. No server is created before `retryAt`. */
export interface BackOff {
  rounds: number;
  /** When this round's first server failed. */
  since: number;
  retryAt: number;
  /** They fail soon after Ready, so reaching Ready proves nothing. */
  afterReady: boolean;
}

export interface GameServerSetData {
  meta: StoredMeta;
  spec: GameServerSetSpec;
  /** Absent for a set without a fleet. */
  routing?: SetRouting;
  status: SetStatus;
  /** Why the set has the size that it has, or what it waits for. */
  reason?: Reason;
  /** Why some of its servers have no host. */
  waiting?: Reason;
  /** Counts the changes of `routing`, which reach its servers' hosts without a write to each server. */
  reroutings: number;
  backOff?: BackOff;
  lastFailure?: SetFailure;
  /** The credential that deleted it, for the records of the matches that this ends. */
  deletedBy?: string;
  retries?: PlannedSet["retries"];
  /** When its latest release began, if it has had more than one. An analysis judges only the matches begun since. */
  releasedAt?: number;
}

export type OutcomeCounts = Partial<Record<Exclude<MatchOutcome, "Running">, number>>;

export interface SetMatchCounts {
  set: string;
  /** The set's, when these were counted. */
  releasedAt?: number;
  outcomes: OutcomeCounts;
}

/** Named after its pool, and kept as long. */
export interface MatchCountsData {
  outcomes: OutcomeCounts;
  sets: SetMatchCounts[];
}

/**
 * A grant's `AllocationStatus` or a `LoanNote` as MessagePack, or the number of a ticket's attempt that was refused and must stay
 * refused. Its key is the namespace, a slash and the answer's name.
 */
export type RememberedAnswer = [key: string, value: Uint8Array | number];

/** How many grants of one fleet, or of one namespace's searches, and their size. */
export type QuotaUse = [scope: string, grants: number, bytes: number];

export interface LooseAnswers {
  expiresAt: number;
  answers: RememberedAnswer[];
}

/** A load reads `digests` and `uses` alone. `deflated` is opened only when a request is repeated. */
export interface SealedAnswers {
  expiresAt: number;
  /** Four bytes for each key. */
  digests: Uint8Array;
  uses: QuotaUse[];
  deflated: Uint8Array;
}

/** A segment: answers that were given within about a second, and are forgotten together. */
export type AnswerData = LooseAnswers | SealedAnswers;

/** Who is waiting for an allocation's result. */
export type Asker = { reply: ReplyRoute; claim?: string } | { ticket: Address<"Ticket">; uid: string; attempt: number };

export interface WaiterData {
  request: AllocationRequest;
  /** The name under which a grant is remembered. */
  answerName?: string;
  shortLived?: boolean;
  /** Retries of one request share its place in the queue. */
  askers: Asker[];
  /** Its place in the queue. */
  order: number;
  expiresAt: number;
}

/** One pool to ask, with the positions of the request's selectors to try there. */
export interface TicketStop {
  pool: string;
  selectors: number[];
  /** Only its servers in this region. */
  region?: string;
}

/** Named after its Ticket, and kept apart from it: a Ticket is written again at every stop, and this only once. */
export interface RouteData {
  stops: TicketStop[];
  /** In place of pools. */
  clusters?: ClusterStop[];
}

export interface TicketData {
  uid: string;
  request: AllocationRequest;
  shortLived?: boolean;
  stopCount: number;
  replies: ReplyRoute[];
  /** No new round begins after this. */
  waitUntil: number;
  /** Counts every question put to a pool; the stop is this number modulo the stops. */
  attempt: number;
  /** No new round begins before this. */
  restsUntil?: number;
  /** The pools' refusals in this round. */
  refusals: string[];
  /** Those of the requests that share it. A refusal is final for each. */
  claims?: string[];
  /** Present if its stops are clusters. */
  acrossClusters?: ClusterSearch;
}
