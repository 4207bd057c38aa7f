import { keyOf } from "../../../protocol/addresses.js";
import {
  logOf,
  PENDING_KINDS,
  type GapEntry,
  type HistoryEntry,
  type HistoryLog,
  type RecordOf,
} from "../../../protocol/records/index.js";
import type { ShardState } from "../runtime/env.js";

export type PendingRecord = RecordOf<(typeof PENDING_KINDS)[HistoryLog]>;

function pendingRecord(log: HistoryLog, entry: HistoryEntry | GapEntry): PendingRecord {
  const kind = PENDING_KINDS[log];
  return { kind, namespace: "", name: entry.id, pool: undefined, state: "", data: { entry }, version: 0, edited: 0 };
}

/** The record in which the entry waits for its log. Undefined if it is waiting already. */
export function recordFor(entry: HistoryEntry, { store }: ShardState): PendingRecord | undefined {
  const record = pendingRecord(logOf(entry), entry);
  return store.entries.has(keyOf(record)) ? undefined : record;
}
