/** What shards hand to the history. Times are Unix milliseconds. */
import type { Match, MatchFile } from "../resources/index.js";

export interface AuditRecord {
  at: number;
  /** The credential's name. */
  by: string;
  verb: string;
  kind: string;
  /** Empty for cluster-wide kinds. */
  namespace: string;
  name: string;
  summary: string;
}

/** Entries that a shard had to drop, since its backlog was full. */
export interface Gap {
  dropped: number;
  since: number;
  until: number;
}

/**
 * Hand each over in the turn that makes it true. `id` is unique in the cluster, and the same for a repeat.
 * - `match`: a match has ended. With `corrects`, it replaces an earlier entry whose outcome was HostLost.
 * - `files`: what has been kept of the named match. It replaces the one before it, since a host may have to drop files.
 * - `requestIds`: ids that the named match does not show, and is found by. It may still be running.
 */
export type MatchEntry =
  | { type: "match"; id: string; match: Match; corrects?: true }
  | { type: "files"; id: string; namespace: string; name: string; files: MatchFile[]; message?: string }
  | { type: "requestIds"; id: string; namespace: string; name: string; requestIds: string[] };

export interface AuditEntry {
  type: "audit";
  id: string;
  audit: AuditRecord;
}

export type HistoryEntry = MatchEntry | AuditEntry;

/** Only a shard makes one. */
export interface GapEntry {
  type: "gap";
  id: string;
  gap: Gap;
}

/** The history is two logs, each with its own budget. */
export const HISTORY_LOGS = ["matches", "audit"] as const;
export type HistoryLog = (typeof HISTORY_LOGS)[number];

/** The kind of record in which an entry waits for its log. */
export const PENDING_KINDS = { matches: "PendingMatch", audit: "PendingAudit" } as const;

export interface PendingData {
  entry: HistoryEntry | GapEntry;
  /** When it began to wait. */
  at: number;
}

export function logOf({ type }: HistoryEntry): HistoryLog {
  return type === "audit" ? "audit" : "matches";
}
