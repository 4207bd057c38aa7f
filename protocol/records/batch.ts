import type { RecordKind } from "../addresses.js";
import { decodeAll, encode } from "../codec.js";
import { StadionError } from "../errors.js";
import { FORMAT_VERSION } from "../format.js";
import { migrateChange, migrateHeader } from "./migrations.js";
import type { Change, StoredEvent, StoredRecord, Versions } from "./record.js";
import { eventFromTuple, eventToTuple, serverFromTuple, serverToTuple, type EventTuple } from "./tuples.js";

export { FORMAT_VERSION };

export const BATCH_CHANGES_MAX = 4096;
/** Well under NATS' 1 MiB, to leave room for the header and for compaction's rewrites. */
export const BATCH_BYTES_MAX = 768 * 1024;

export interface BatchHeader {
  format: number;
  shard: number;
  /** The stream sequence of this shard's previous batch, so that a reader notices a gap. 0 in the first. */
  previous: number;
  /** Every live record of the shard is in a batch from this sequence on. 0 means this batch. */
  oldest: number;
  /** The supervisor that wrote it, and when that one took the shard. */
  owner: string;
  ownedSince: number;
  at: number;
  /**
   * The sum of all steps that the clocks of the shard's owners have taken. Where it differs from the last batch's, the
   * times in all earlier records are behind by the difference.
   */
  clockShift?: number;
  /** Only this many rows, at the start, are for gateways: the rest are requests' records and rewrites. All, if absent. */
  gatewayRows?: number;
  events?: StoredEvent[];
}

export interface Batch extends BatchHeader {
  sequence: number;
  bytes: number;
  changes: Change[];
}

type StoredHeader = Omit<BatchHeader, "events"> & { events?: EventTuple[] };
type Row = [RecordKind, string, string, string, string, unknown, number, number, (string[] | null)?, number?];

/** A resourceVersion is the stream sequence and the position in the batch, as one integer. */
export function versionAt(sequence: number, position: number): number {
  return sequence * BATCH_CHANGES_MAX + position;
}

export function sequenceOf(version: number): number {
  return Math.floor(version / BATCH_CHANGES_MAX);
}

/** A version of 0 stands for the change's own place in the journal, which its writer cannot know yet. */
export function encodeChange(change: Change, versions?: Versions): Uint8Array {
  const { kind, namespace, name, pool = "" } = change;
  if (change.data === null) return encode([kind, namespace, name, pool, "", null, 0, 0] satisfies Row);
  const { version, edited, allocated } = versions ?? change;
  const data = change.kind === "GameServer" ? serverToTuple(change.data) : change.data;
  const row: Row = [kind, namespace, name, pool, change.state, data, version, edited];
  if (allocated !== undefined) row.push(change.writes ?? null, allocated);
  else if (change.writes) row.push(change.writes);
  return encode(row);
}

/** A batch is its header and then its changes, each a MessagePack value, back to back. */
export function encodeBatch(header: BatchHeader, changes: Uint8Array[]): Uint8Array {
  const stored: StoredHeader = { ...header, events: header.events?.map(eventToTuple) };
  return Buffer.concat([encode(stored), ...changes]);
}

function changeOf(row: Row, here: number): Change {
  const [kind, namespace, name, pool, state, stored, version, edited, writes, allocated] = row;
  if (stored === null) return { kind, namespace, name, pool, data: null, version: here };
  const data = kind === "GameServer" ? serverFromTuple(stored as unknown[]) : stored;
  return {
    kind,
    namespace,
    name,
    pool,
    state,
    data,
    version: version || here,
    edited: edited || here,
    allocated: allocated === 0 ? here : allocated,
    writes: writes ?? undefined,
  } as StoredRecord;
}

function batchOf(header: StoredHeader, sequence: number, bytes: number): Batch {
  const { format, shard, previous, owner, ownedSince, at, clockShift, gatewayRows } = header;
  if (format > FORMAT_VERSION) {
    throw new StadionError(
      "UnsupportedVersion",
      `the journal holds format ${format}, and this release reads up to ${FORMAT_VERSION}: upgrade Stadion`,
    );
  }
  const [oldest, events] = [header.oldest || sequence, header.events?.map(eventFromTuple)];
  return {
    format,
    shard,
    previous,
    oldest,
    owner,
    ownedSince,
    at,
    clockShift,
    gatewayRows,
    events,
    sequence,
    bytes,
    changes: [],
  };
}

export type WantedRows = "all" | "forGateways" | "none";

export function decodeBatch(bytes: Uint8Array, sequence: number, rows: WantedRows = "all"): Batch {
  const wanted = (header: unknown): number | undefined =>
    rows === "forGateways" ? migrateHeader(header as StoredHeader).gatewayRows : rows === "none" ? 0 : undefined;
  const [header, ...stored] = decodeAll(bytes, (first) => 1 + (wanted(first) ?? Infinity));
  const batch = batchOf(migrateHeader(header as StoredHeader), sequence, bytes.length);
  for (const row of stored)
    batch.changes.push(migrateChange(changeOf(row as Row, versionAt(sequence, batch.changes.length)), batch.format));
  return batch;
}

/** Compaction writes old records again, unchanged. A watcher must not report those. */
export function isRewrite(change: Change, batch: Batch): boolean {
  return sequenceOf(change.version) !== batch.sequence;
}
