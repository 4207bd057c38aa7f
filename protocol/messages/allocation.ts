import { failure, type Failure } from "../errors.js";
import type { ClusterSearch, ClusterStop, TicketStop } from "../records/index.js";
import type { AllocationRequest, AllocationStatus } from "../resources/index.js";

export type AllocationReply = AllocationStatus | Failure;

/** From a matchmaker, a gateway or a Ticket. Answered with an `AllocationReply`, or `ticket.answered`. */
export interface PoolAllocate {
  type: "pool.allocate";
  request: AllocationRequest;
  /** True for an id that a gateway made up: it is remembered only for as long as the gateway may resend. */
  shortLived?: boolean;
  ticket?: { uid: string; attempt: number };
}

/** From a gateway, to the Ticket that is named after the request's id. Answered with an `AllocationReply`. */
export interface TicketOpen {
  type: "ticket.open";
  request: AllocationRequest;
  shortLived?: boolean;
  /** The pools that can match, in the selectors' order. It may be empty. */
  stops: TicketStop[];
  /** In place of pools, for a request with `multiClusterSetting`. */
  clusters?: Pick<ClusterSearch, "fleet" | "skipped"> & { stops: ClusterStop[] };
}

/** From a pool, once its grant or its refusal of that attempt is committed. */
export interface TicketAnswered {
  type: "ticket.answered";
  uid: string;
  attempt: number;
  reply: AllocationReply;
}

export type AllocationMessage = PoolAllocate | TicketOpen | TicketAnswered;

/** How long a gateway may go on resending a request to which it gave an id. */
export const SHORT_LIVED_MS = 30_000;

/** Overload, which a caller must not take for an empty fleet. */
export const EXPIRED_IN_QUEUE: Failure = failure(
  "Busy",
  "the request's deadline passed before the cluster could read it, and it took no server; retry shortly",
);
