import type { ErrorCode } from "../../protocol/errors.js";
import type { EndedItem, ShownGap } from "../../protocol/messages/matches.js";
import type { AllocationSpecInput, AllocationStatus, Match, MatchOutcome } from "../../protocol/resources/index.js";

export type { Match, MatchOutcome, ShownGap as Gap };

/** A GameServerAllocation's `spec`, and where and how to ask. */
export interface AllocateOptions extends AllocationSpecInput {
  /** The fleet to take a server from. Without it, `selectors` search every fleet of the namespace. */
  fleet?: string;
  /** Default: the client's. */
  namespace?: string;
  /**
   * 1 to 128 printable characters. One id never takes two servers, so use the match's own id: then a matchmaker that
   * restarts can ask again. Default: a new one for this call.
   */
  requestId?: string;
  /** How long to queue for a server when none is free. Default 0. */
  waitSeconds?: number;
  /**
   * How long to wait, after the grant, until the game has called `SetAnnotation("loaded", …)` in this match. The result
   * then has `loaded`.
   */
  waitLoadedSeconds?: number;
  /**
   * Milliseconds by player and region. Regions are tried by their worst player's latency, and then by the mean. One that
   * a player did not measure is left out.
   */
  latencies?: Record<string, Record<string, number>>;
  /** A region in which any player has more than this is left out. */
  maxLatencyMs?: number;
  /** Unix milliseconds, after which no server is taken. Default: `waitSeconds` and the client's `timeoutMs` from now. */
  deadline?: number;
  /** Ends the call with the signal's reason. A server may have been taken already: the same `requestId` finds it. */
  signal?: AbortSignal;
}

export interface Allocated
  extends
    Required<Pick<AllocationStatus, "gameServerName" | "address" | "ports" | "nodeName">>,
    Pick<AllocationStatus, "addresses" | "region" | "source" | "metadata" | "counters" | "lists" | "loaded"> {
  state: "Allocated";
  /** Empty if the server is from an Agones cluster, which records no matches. */
  matchName: string;
  requestId: string;
}

export interface UnAllocated {
  state: "UnAllocated";
  /** Why no server was given, in words. */
  reason: string;
  requestId: string;
}

export type Allocation = Allocated | UnAllocated;

export interface ClientOptions {
  /** Default `default`. */
  namespace?: string;
  /** How long a call goes on retrying, beyond its `waitSeconds`. The default, 15 s, outlasts a NATS election. */
  timeoutMs?: number;
}

export interface MatchOptions {
  /** Default: the client's. */
  namespace?: string;
  signal?: AbortSignal;
}

export interface EndedOptions extends MatchOptions {
  fleet?: string;
  /** The cursor of the last match that you have dealt with. Default: start now. */
  after?: string;
}

export interface EndedMatch extends EndedItem {
  /** Matches that ended before this one are missing. */
  gaps?: ShownGap[];
}

export interface StadionClient {
  /**
   * Takes one server. Retries with one request id through failovers and overload.
   * "No server" is the result `UnAllocated`; anything else that goes wrong rejects with an `AllocationError`.
   */
  allocate(options?: AllocateOptions): Promise<Allocation>;
  /** A match, running or ended. Rejects with a `MatchError`, whose code is `NotFound` if there is no record of it. */
  match(name: string, options?: MatchOptions): Promise<Match>;
  /** Ends a running match, and never a later one on its server. Gives its record, also if it had ended before. */
  end(name: string, options?: MatchOptions): Promise<Match>;
  /**
   * Each match as it ends. It repeats nothing, misses nothing that is still kept and, once begun, outlasts any outage.
   * It stops when you leave the loop, abort the signal or close the client.
   */
  ended(options?: EndedOptions): AsyncIterableIterator<EndedMatch>;
  /** Fails the calls in flight, and closes the connection if the client opened it. */
  close(): Promise<void>;
}

export class MatchError extends Error {
  override readonly name = "MatchError";

  constructor(
    readonly code: ErrorCode,
    message: string,
  ) {
    super(message);
  }
}

/** After `Unavailable` the outcome is unknown: allocate again with the same `requestId` to learn it. */
export class AllocationError extends Error {
  override readonly name = "AllocationError";

  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly requestId: string,
    /** The part of the request that is wrong, for the code `Invalid`. */
    readonly field?: string,
  ) {
    super(message);
  }
}
