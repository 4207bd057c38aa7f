import type { RecordKind } from "../addresses.js";
import { decodeAll, encode } from "../codec.js";
import { StadionError } from "../errors.js";
import { FORMAT_VERSION } from "../format.js";
import { migrateChange, migrateHeader } from "./migrations.js";
import type { GameServerData } from "./game-server.js";
import type { Change, Patch, StoredEvent, StoredRecord, Versions } from "./record.js";
import {
  eventFromTuple,
  eventToTuple,
  serverDifference,
  serverFromTuple,
  serverToTuple,
  withDifference,
  type EventTuple,
} from "./tuples.js";

export { FORMAT_VERSION };

export const BATCH_CHANGES_MAX = 4096;
/** Well under NATS' 1 MiB, to leave room for the header and for compaction's rewrites. */
export const BATCH_BYTES_MAX = 768 * 1024;
/** For a batch that holds one turn, with a large Secret or ConfigMap. */
export const LONE_BATCH_BYTES_MAX = 1020 * 1024;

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
  /** Of the header, and then of each row. */
  sizes: number[];
  /** `changesOf` makes whole records of them. */
  rows: (Change | Patch)[];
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

/**
 * A version of 0 stands for the change's own place in the journal, which its writer cannot know yet. With the `base`
 * that a server's last row left, the row is a patch.
 */
export function encodeChange(change: Change, versions?: Versions, base?: GameServerData): Uint8Array {
  const { kind, namespace, name, pool = "" } = change;
  if (change.data === null) return encode([kind, namespace, name, pool, "", null, 0, 0] satisfies Row);
  const { version, edited, allocated } = versions ?? change;
  const data =
    change.kind !== "GameServer"
      ? change.data
      : base
        ? serverDifference(base, change.data)
        : serverToTuple(change.data);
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

function fromRow(row: Row, here: number, format: number): Change | Patch {
  const [kind, namespace, name, pool, state, stored, ownVersion, ownEdited, ownWrites, ownAllocated] = row;
  if (stored === null) return { kind, namespace, name, pool, data: null, version: here };
  const [version, edited, writes] = [ownVersion || here, ownEdited || here, ownWrites ?? undefined];
  const allocated = ownAllocated === 0 ? here : ownAllocated;
  const tuple = stored as unknown[];
  // A whole server begins with its metadata.
  if (kind === "GameServer" && !Array.isArray(tuple[0]))
    return { kind, namespace, name, pool, state, difference: tuple, version, edited, allocated, writes };
  const data = kind === "GameServer" ? serverFromTuple(tuple) : stored;
  const record = { kind, namespace, name, pool, state, data, version, edited, allocated, writes };
  return migrateChange(record as StoredRecord, format);
}

function batchOf(header: StoredHeader, sequence: number, sizes: number[]): Batch {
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
    sizes,
    rows: [],
  };
}

export type WantedRows = "all" | "forGateways" | "none";

export function decodeBatch(bytes: Uint8Array, sequence: number, rows: WantedRows = "all"): Batch {
  const wanted = (header: unknown): number | undefined =>
    rows === "forGateways" ? migrateHeader(header as StoredHeader).gatewayRows : rows === "none" ? 0 : undefined;
  const { values, sizes } = decodeAll(bytes, (first) => 1 + (wanted(first) ?? Infinity));
  const [header, ...stored] = values;
  const batch = batchOf(migrateHeader(header as StoredHeader), sequence, sizes);
  for (const row of stored) batch.rows.push(fromRow(row as Row, versionAt(sequence, batch.rows.length), batch.format));
  return batch;
}

/** A reader that began after a server's last whole row has no base, and skips the patch: a later batch holds it whole. */
export function withPatch(base: StoredRecord | undefined, patch: Patch): StoredRecord | undefined {
  const { kind, namespace, name, pool, state, difference, version, edited, allocated, writes } = patch;
  if (base?.kind !== kind || (base.pool ?? "") !== pool) return undefined;
  const data = withDifference(base.data, difference);
  return { kind, namespace, name, pool, state, data, version, edited, allocated, writes };
}

/** A batch's rows, with each patch laid over the record that `find` gives. */
export function changesOf({ rows }: Batch, find: (patch: Patch) => StoredRecord | undefined): Change[] {
  const changes: Change[] = [];
  for (const row of rows) {
    const change = "difference" in row ? withPatch(find(row), row) : row;
    if (change) changes.push(change);
  }
  return changes;
}

/** Compaction writes old records again, unchanged. A watcher must not report those. */
export function isRewrite(change: Change, batch: Pick<Batch, "sequence">): boolean {
  return sequenceOf(change.version) !== batch.sequence;
}
