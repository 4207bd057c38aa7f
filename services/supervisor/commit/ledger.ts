import type { RecordKind } from "../../../protocol/addresses.js";
import {
  encodeChange,
  LONE_BATCH_BYTES_MAX,
  sequenceOf,
  shiftTimes,
  type GameServerData,
  type StoredRecord,
} from "../../../protocol/records/index.js";

/** A batch's place in the journal. */
export interface Place {
  /** 0 until it is committed. */
  sequence: number;
  /** The bytes that the shard had written before it. */
  offset: number;
}

export interface Usage {
  records: number;
  bytes: number;
}

export interface Line {
  key: string;
  kind: RecordKind;
  /** The last committed copy, which has its versions. Absent until the record's first batch is committed. */
  committed: StoredRecord | undefined;
  /** Of its last whole row. */
  bytes: number;
  place: Place;
  /** The batch of its last row, which may be a patch. */
  lastPlace: Place;
  /** A server as its last row left it. Absent after a load, which may have moved its times. */
  base: GameServerData | undefined;
  older?: Line;
  newer?: Line;
}

/** What a batch costs a reader, beyond its bytes. */
const BATCH_OVERHEAD_BYTES = 200;
const SLACK_BYTES = 64 * 1024;
const REWRITES_MAX = 512;

/**
 * Which batch holds the latest copy of each live record, oldest first. A load must read from the oldest of those, so
 * compaction writes the oldest records again until that stretch is at most twice the size of the live records.
 */
export class Ledger {
  /** The last batch that held an answer which has since expired. */
  forgottenThrough = 0;
  liveBytes = 0;
  private readonly lines = new Map<string, Line>();
  private oldestLine: Line | undefined;
  private newestLine: Line | undefined;
  private writtenBytes = 0;
  private earnedBytes = 0;
  private readonly usages = new Map<RecordKind, Usage>();

  get oldest(): Place | undefined {
    return this.oldestLine?.place;
  }

  get needsCompaction(): boolean {
    const oldest = this.oldest;
    return oldest !== undefined && this.isOverdue(oldest);
  }

  /** What a change of a match may be written as a patch of. One that compaction would move is written whole. */
  baseFor(key: string, { kind, state }: StoredRecord): GameServerData | undefined {
    const line = kind === "GameServer" && state === "Allocated" ? this.lines.get(key) : undefined;
    return line && !this.isOverdue(line.place) ? line.base : undefined;
  }

  canCompactWithin(roomBytes: number): boolean {
    return this.needsCompaction && (this.oldestLine as Line).bytes <= roomBytes;
  }

  /** The live records of one kind, as of the last batch that was closed. */
  usageOf(kind: RecordKind): Usage {
    let usage = this.usages.get(kind);
    if (!usage) this.usages.set(kind, (usage = { records: 0, bytes: 0 }));
    return usage;
  }

  *records(): Generator<StoredRecord> {
    for (let line = this.oldestLine; line; line = line.newer) if (line.committed) yield line.committed;
  }

  committed(key: string): StoredRecord | undefined {
    return this.lines.get(key)?.committed;
  }

  beginBatch(headerBytes: number, sequence = 0): Place {
    const place = { sequence, offset: this.writtenBytes };
    this.writtenBytes += BATCH_OVERHEAD_BYTES + headerBytes;
    return place;
  }

  /** A patch leaves its line where it is, since a load needs the whole row before it. */
  patch(key: string, bytes: number, place: Place): Line | undefined {
    const line = this.lines.get(key);
    if (line) line.lastPlace = place;
    this.writtenBytes += bytes;
    return line;
  }

  write(key: string, kind: RecordKind, bytes: number, place: Place): Line {
    const known = this.lines.get(key);
    if (known) this.unlink(known);
    const line = known ?? {
      key,
      kind,
      committed: undefined,
      bytes,
      place,
      lastPlace: place,
      base: undefined,
      older: undefined,
      newer: undefined,
    };
    if (!known) this.lines.set(key, line);
    line.bytes = bytes;
    line.place = line.lastPlace = place;
    line.older = this.newestLine;
    line.newer = undefined;
    if (this.newestLine) this.newestLine.newer = line;
    this.newestLine = line;
    this.oldestLine ??= line;
    this.count(line, 1);
    this.writtenBytes += bytes;
    return line;
  }

  remove(key: string): void {
    const line = this.lines.get(key);
    if (!line) return;
    this.unlink(line);
    this.lines.delete(key);
  }

  /** Removes a segment of answers that has expired. */
  forget(key: string): void {
    this.forgottenThrough = Math.max(this.forgottenThrough, sequenceOf(this.committed(key)?.version ?? 0));
    this.remove(key);
  }

  shiftTimes(milliseconds: number): void {
    for (const line of this.lines.values()) line.committed &&= shiftTimes(line.committed, milliseconds);
  }

  /**
   * Moves some of the oldest records to `place`, and returns them encoded, their versions unchanged. A large one waits
   * until enough has been earned: each small batch would otherwise write one, and deletes would fill a short disk.
   */
  rewrite(
    place: Place,
    { earnedBytes, roomBytes, now }: { earnedBytes: number; roomBytes: number; now: number },
  ): Uint8Array[] {
    const rows: Uint8Array[] = [];
    let bytes = 0;
    this.earnedBytes += earnedBytes;
    while (this.needsCompaction && rows.length < REWRITES_MAX) {
      const { key, committed: record, lastPlace, bytes: lastBytes } = this.oldestLine as Line;
      // Its version is not known before its batch is committed.
      if (!record || lastPlace.sequence === 0) break;
      if (record.kind === "Answer" && record.data.expiresAt <= now) {
        this.forget(key);
        continue;
      }
      if (bytes + lastBytes > this.earnedBytes) break;
      const row = encodeChange(record);
      if (bytes + row.length > roomBytes) break;
      bytes += row.length;
      rows.push(row);
      this.write(key, record.kind, row.length, place);
    }
    this.earnedBytes = this.needsCompaction ? Math.min(this.earnedBytes - bytes, LONE_BATCH_BYTES_MAX) : 0;
    return rows;
  }

  private isOverdue({ offset }: Place): boolean {
    return this.writtenBytes - offset > 2 * this.liveBytes + SLACK_BYTES;
  }

  private unlink(line: Line): void {
    if (line.older) line.older.newer = line.newer;
    else this.oldestLine = line.newer;
    if (line.newer) line.newer.older = line.older;
    else this.newestLine = line.older;
    this.count(line, -1);
  }

  private count({ kind, bytes }: Line, sign: 1 | -1): void {
    const usage = this.usageOf(kind);
    usage.records += sign;
    usage.bytes += sign * bytes;
    this.liveBytes += sign * bytes;
  }
}
