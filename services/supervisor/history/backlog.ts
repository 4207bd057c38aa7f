/** How an entry gets into a shard's journal, where it waits for the history, and out again. */
import { keyOf } from "../../../protocol/addresses.js";
import {
  logOf,
  PENDING_KINDS,
  type HistoryEntry,
  type HistoryLog,
  type PendingData,
  type PendingRecord,
} from "../../../protocol/records/index.js";
import type { ShardState } from "../runtime/env.js";

function pendingRecord(log: HistoryLog, entry: PendingData["entry"], at: number): PendingRecord {
  const [kind, data] = [PENDING_KINDS[log], { entry, at }];
  return { kind, namespace: "", name: entry.id, pool: undefined, state: "", data, version: 0, edited: 0 };
}

/** Counts one more dropped entry in the log's open gap, or opens one. */
function widenedGap(log: HistoryLog, { store, ports }: ShardState, now: number): PendingRecord {
  const id = store.openGaps.get(log) ?? `gap/${ports.newUid()}`;
  store.openGaps.set(log, id);
  const known = store.read({ kind: PENDING_KINDS[log], namespace: "", name: id })?.data.entry;
  const { dropped, since } = known?.type === "gap" ? known.gap : { dropped: 0, since: now };
  ports.observer?.historyDropped?.(log);
  return pendingRecord(log, { type: "gap", id, gap: { dropped: dropped + 1, since, until: now } }, now);
}

export function hasRoom(log: HistoryLog, { ledger, settings }: ShardState): boolean {
  const [used, bound] = [ledger.usageOf(PENDING_KINDS[log]), settings.historyBacklog[log]];
  return used.records < bound.records && used.bytes < bound.bytes;
}

/** The record in which the entry waits or, past the backlog's bound, is counted. Undefined if it is waiting already. */
export function recordFor(entry: HistoryEntry, shard: ShardState, now: number): PendingRecord | undefined {
  const log = logOf(entry);
  const record = pendingRecord(log, entry, now);
  if (shard.store.entries.has(keyOf(record))) return undefined;
  return hasRoom(log, shard) ? record : widenedGap(log, shard, now);
}
