import type { Address } from "./addresses.js";
import type { HistoryLog } from "./records/index.js";

/** Told what happens, for metrics. */
export interface SupervisorObserver {
  committed?(milliseconds: number, bytes: number): void;
  /** `milliseconds` runs from the arrival of the message that led to the answer. */
  answered?(pool: Address, reply: unknown, milliseconds: number, isAcrossClusters: boolean): void;
  refusedBusy?(): void;
  historyDropped?(log: HistoryLog): void;
  shardMoved?(move: "taken" | "released" | "lost"): void;
}

export interface SupervisorStats {
  shardsServed: number;
  /** Messages from outside that wait for a turn. */
  queued: number;
  remembered: number;
  /**
   * Of each pool that is served here: the requests that wait for a server, the share of its id quota in use, and the
   * requests that were turned away unread. A closed pool is one whose fleet is gone.
   */
  pools: { namespace: string; pool: string; waiting: number; quotaUsed: number; refused: number; isClosed: boolean }[];
}

/** What a supervisor offers to the gateway or the probes in its process. */
export interface ObservedSupervisor {
  isReady(): boolean;
  stats(): SupervisorStats;
  /** There is one observer at most. */
  observe(observer: SupervisorObserver): void;
}
