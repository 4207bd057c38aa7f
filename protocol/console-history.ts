/** What the console's routes tell of the history. The page imports this file, so it holds only types. */
import type { AuditItem } from "./audit.js";
import type { ShownGap } from "./messages/index.js";
import type { OutcomeCounts } from "./records/index.js";
import type { Match, MatchStatus } from "./resources/index.js";

/** Newest first. It may be short or empty, and still not be the last. */
export interface HistoryPage<Row> {
  rows: Row[];
  gaps: ShownGap[];
  /** The `page` that follows this one. */
  older?: string;
}

export interface MatchRow extends Pick<
  MatchStatus,
  "outcome" | "message" | "fleet" | "revision" | "nodeName" | "startedAt" | "endedAt"
> {
  namespace: string;
  name: string;
  /** The one that was searched for, or else the first. */
  requestId?: string;
  allocations: number;
  files: number;
}

export type MatchesView = HistoryPage<MatchRow>;
export type AuditView = HistoryPage<AuditItem>;

export interface MatchView {
  match: Match;
  /** Why this caller may not download its files. */
  filesRefusal?: string;
}

export interface RevisionOutcomes {
  revision: number;
  outcomes: OutcomeCounts;
}

export interface OutcomesView {
  /** Highest first. */
  revisions: RevisionOutcomes[];
  /** When they were counted. */
  at: number;
  /** Present if there were too many to count: only this many of the newest are, and the first began then. */
  cut?: { matches: number; from: string };
  gaps: ShownGap[];
}
