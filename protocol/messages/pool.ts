import type { ServerExit } from "../records/game-server.js";
import type { Reason } from "../records/meta.js";
import type {
  GameServerSetStatus,
  GameServerTemplate,
  Labels,
  MetadataPatch,
  Priority,
  ReplicaCounts,
  Scheduling,
} from "../resources/index.js";
import type { Sizing, SizeRule } from "./sizing.js";

export type SetRole = "active" | "canary" | "preview" | "retired";
export type Audience = "ordinary" | "preview" | "nobody";

export interface SetRouting {
  revision: number;
  role: SetRole;
  /** Who may have the set's Ready servers, and who may allocate its Allocated ones again. */
  ready: Audience;
  allocated: Audience;
  /** Laid over every server of the set for as long as it is here. */
  metadata?: MetadataPatch;
}

export interface PlannedSet {
  name: string;
  uid: string;
  /** Sent until a report shows that the set exists. */
  template?: GameServerTemplate;
  annotations?: Labels;
  routing: SetRouting;
  size: SizeRule;
  /** How often its release has started over. */
  retries?: number;
}

/**
 * From a Fleet: all that it wants, sent again until a report names its number. Sizes are rules, not counts, because
 * only the pool knows at each instant how many servers are held.
 */
export interface PoolPlan {
  type: "pool.plan";
  /** Never restarts, not even for a new Fleet of the same name. A pool ignores a lower one. */
  number: number;
  fleetUid: string;
  /** Allocation tries them in this order. A set that is left out loses its free servers, and goes once empty. */
  sets: PlannedSet[];
  /** The share of ordinary allocations of Ready servers that the set in the canary role gets, 0 to 100. */
  canaryWeight?: number;
  sizing: Sizing;
  scheduling: Scheduling;
  priorities?: Priority[];
  allocationOverflow?: MetadataPatch;
  /**
   * The Fleet is being deleted. `end` stops every server; `drain` spares held ones; `if-idle` is `drain` where no
   * server is held as the plan arrives, and otherwise changes nothing and is reported as `closeRefused`.
   */
  close?: "end" | "drain" | "if-idle";
  /** The credential that asked for `end`, for the records of the matches. */
  endedBy?: string;
}

export interface SetStatus extends GameServerSetStatus {
  /** On the way to Ready, and those of them that have no host yet. */
  starting: number;
  unplaced: number;
  /** Held servers on a lost host. They are in no other count. */
  lost: number;
  /** Running totals. */
  created: number;
  failures: number;
  ordinaryAllocations: number;
  allocations: number;
  /** Times that a server has become Allocated. A join is not one. Absent until the set has counted. */
  matchesBegun?: number;
}

export interface SetFailure {
  server: string;
  at: number;
  reason: Reason;
  exit?: ServerExit;
}

/** The counters and lists of retired sets may all be given under one of them. */
export interface SetReport {
  name: string;
  status: SetStatus;
  /** How many free servers the set's rule asks for at present. */
  freeTarget: number;
  /** Free servers that a restart has yet to replace. */
  stale: number;
  /** The sums over held servers alone, for fleets whose duplicated free servers are left out of the status. */
  heldOccupancy: Pick<GameServerSetStatus, "counters" | "lists" | "players">;
  reason?: Reason;
  /** What keeps the set from its size. `reason` has the words. */
  obstacle?: "no-room" | "failures";
  lastFailure?: SetFailure;
}

/** The room, by key, in matches that are closed, on a silent host, or of a preview. */
export interface ClosedRoom {
  counters?: Record<string, number>;
  lists?: Record<string, number>;
  players?: number;
}

/** From a pool, when something has changed, and again until `pool.reportSeen`. A burst of changes is one report. */
export interface PoolReport {
  type: "fleet.poolReported";
  number: number;
  fleetUid: string;
  /** The plan that these counts reflect. */
  plan: number;
  sets: SetReport[];
  /** The matches that were adopted into no set. */
  adopted?: ReplicaCounts;
  /** Requests that wait for a server. */
  waiting: number;
  closedRoom?: ClosedRoom;
  /** It remembers as many grants as it may, and so refuses new request ids. */
  isAtQuota?: boolean;
  /** No set, server or process is left. */
  closed?: boolean;
  /** The number of held servers that stood in the way of an `if-idle` close. */
  closeRefused?: number;
}

export interface PoolReportSeen {
  type: "pool.reportSeen";
  number: number;
}

export type PoolMessage = PoolPlan | PoolReport | PoolReportSeen;
