import { keyOf } from "../../../protocol/addresses.js";
import {
  BATCH_BYTES_MAX,
  encodeChange,
  isAllocation,
  isEdit,
  isRequestRecord,
  LONE_BATCH_BYTES_MAX,
  versionAt,
  type Change,
  type GameServerData,
  type StoredEvent,
  type StoredRecord,
  type Versions,
} from "../../../protocol/records/index.js";
import type { Clock } from "../../lib/bus/index.js";
import type { Ledger, Line, Place } from "./ledger.js";
import type { Writer } from "./writer.js";

/** A change on its way to the journal. */
export interface Written {
  change: Change;
  row: Uint8Array;
  /** As the row has them. */
  versions: Versions;
  /** What the row is a patch of, if it is one. */
  base: GameServerData | undefined;
  /** Set when its batch closes, unless it is a removal. */
  line: Line | undefined;
}

/** `version` is the change's own, which is 0 until it is committed. */
function versionsAfter(change: Change, committed: StoredRecord | undefined, version = 0): Versions {
  if (change.data === null || !committed) return { version, edited: version, allocated: undefined };
  return {
    version,
    edited: isEdit(committed, change) ? version : committed.edited,
    allocated: isAllocation(committed, change) ? version : committed.allocated,
  };
}

export function writtenOf(change: Change, committed?: StoredRecord, base?: GameServerData): Written {
  const versions = versionsAfter(change, committed);
  return { change, row: encodeChange(change, versions, base), versions, base, line: undefined };
}

export interface Commit {
  sequence: number;
  /** What the batch made of a record, with its versions. */
  changeOf(this: void, key: string): Change | undefined;
}

/** Sends something out of the shard. It waits in the outbox until its batch is committed. */
export type Outgoing = (commit: Commit) => void;

/** What a turn, or a batch of turns, has yet to commit. */
export interface Pending {
  written: Map<string, Written>;
  events: StoredEvent[];
  outbox: Outgoing[];
  bytes: number;
}

interface ClosedBatch extends Pending {
  rewrites: Uint8Array[];
  place: Place;
  oldest: Place;
  closedAt: number;
}

/** A batch is closed once it has passed one of these, so it holds at most this much and one more turn. */
const CLOSE_AT = { bytes: 192 * 1024, records: 2048, outbox: 4096 };
export const TURN_MAX = { bytes: BATCH_BYTES_MAX - CLOSE_AT.bytes, records: 1024 };
/** Enough to keep the disk busy. Whatever is served next waits for all of them. */
const CLOSED_MAX = 3;
/** About what an event takes, and the rest of a header. */
const HEADER_PART_BYTES = 100;
const IDLE_REWRITE_BYTES = 128 * 1024;

/** The row of a Secret, a ConfigMap or a snapshot of one, which does not count towards its turn's limit. */
export function sourceRowOf(written: Pending["written"]): [key: string, row: Written] | undefined {
  const kinds = ["Secret", "ConfigMap", "ConfigSnapshot"];
  return [...written].find(([, { change }]) => change.data !== null && kinds.includes(change.kind));
}

const emptyBatch = (): Pending => ({ written: new Map(), events: [], outbox: [], bytes: 0 });

export interface CommitterParts {
  ledger: Ledger;
  writer: Writer;
  clock: Clock;
  /** What is owed to hosts. It is gathered as a batch closes, when memory and the batch agree. */
  hosts: { hasCommands(): boolean; takeCommands(): Outgoing[] };
  /** The segments that hold the answers of the batch's turns, whose size those turns have counted. */
  takeAnswers(): Change[];
  /** The most that compaction may add to a batch just now. */
  rewriteBytesMax(): number;
  committed(oldest: number): void;
  failed(error: unknown): void;
}

/** Group commit: turns gather in the open batch while one batch is in flight. Nothing is sent before its commit. */
export class Committer {
  batchesClosed = 0;
  private open = emptyBatch();
  private readonly closed: ClosedBatch[] = [];
  private inFlight = false;
  private isForced = false;
  private stopped = false;
  private lastClosedAt = 0;

  constructor(private readonly parts: CommitterParts) {}

  /** Background work waits, so that it does not stand between an allocation and the disk. */
  get isBackedUp(): boolean {
    return this.closed.length > 0;
  }

  get isFull(): boolean {
    return this.closed.length >= CLOSED_MAX;
  }

  get isIdle(): boolean {
    return !this.inFlight && this.closed.length === 0 && !this.isOpenBatchWanted();
  }

  /** Every turn before this time is committed. */
  get committedUntil(): number {
    return this.isIdle ? this.parts.clock.now() : this.lastClosedAt;
  }

  stop(): void {
    this.stopped = true;
  }

  add(turn: Pending): void {
    if (turn.bytes <= TURN_MAX.bytes) return this.gather(turn);
    if (this.open.bytes > 0) this.close();
    const source = turn.bytes > LONE_BATCH_BYTES_MAX && sourceRowOf(turn.written);
    if (!source) return this.gather(turn);
    // A snapshot goes ahead of a Fleet that does not fit beside it. Until that Fleet names it, nothing reads it.
    const [key, { row }] = source;
    this.gather({ ...emptyBatch(), written: new Map([source]), bytes: row.length });
    this.gather({
      ...turn,
      written: new Map([...turn.written].filter(([other]) => other !== key)),
      bytes: turn.bytes - row.length,
    });
  }

  private gather({ written, events, outbox, bytes }: Pending): void {
    const { open } = this;
    for (const [key, next] of written) {
      const earlier = open.written.get(key);
      if (earlier) {
        open.bytes -= earlier.row.length;
        // A removal goes last, so that a reader loses a set only after its servers.
        if (next.change.data === null) open.written.delete(key);
      }
      open.written.set(key, next);
    }
    for (const event of events) open.events.push(event);
    for (const outgoing of outbox) open.outbox.push(outgoing);
    open.bytes += bytes;
    if (
      open.bytes >= CLOSE_AT.bytes ||
      open.written.size >= CLOSE_AT.records ||
      open.outbox.length >= CLOSE_AT.outbox
    ) {
      this.close();
    }
  }

  /** Appends even with nothing to write: to go on compacting, or to learn whether the shard is still ours. */
  force(): void {
    this.isForced = true;
  }

  flush(): void {
    if (this.inFlight || this.stopped) return;
    if (this.closed.length === 0 && this.isOpenBatchWanted()) this.close();
    const batch = this.closed.shift();
    if (!batch) return;
    this.inFlight = true;
    this.commit(batch).catch(this.parts.failed);
  }

  private isOpenBatchWanted(): boolean {
    // A batch is wanted for the outbox alone: a replaced owner learns that it was replaced only from a refused append.
    const { written, outbox, events } = this.open;
    return (
      written.size > 0 || outbox.length > 0 || events.length > 0 || this.isForced || this.parts.hosts.hasCommands()
    );
  }

  private close(): void {
    const { ledger, hosts, clock } = this.parts;
    const batch = this.open;
    const place = ledger.beginBatch(HEADER_PART_BYTES * (1 + batch.events.length));
    // A large record's batch has no answers of its own, and no room for sealing earlier ones.
    const answers = batch.bytes > BATCH_BYTES_MAX ? [] : this.parts.takeAnswers();
    for (const change of answers) batch.written.set(keyOf(change), writtenOf(change));
    for (const [key, each] of batch.written) {
      const { change, row, base } = each;
      if (change.data === null) ledger.remove(key);
      else each.line = base ? ledger.patch(key, row.length, place) : ledger.write(key, change.kind, row.length, place);
      if (each.line && change.kind === "GameServer") each.line.base = change.data ?? undefined;
    }
    const earnedBytes = this.isForced ? IDLE_REWRITE_BYTES : 2 * batch.bytes + 1024;
    const isEmpty = batch.bytes === 0 && answers.length === 0;
    const freeBytes = isEmpty ? LONE_BATCH_BYTES_MAX : BATCH_BYTES_MAX - batch.bytes;
    const roomBytes = Math.min(freeBytes, this.parts.rewriteBytesMax());
    const rewrites = ledger.rewrite(place, { earnedBytes, roomBytes, now: clock.now() });
    const outbox = [...batch.outbox, ...hosts.takeCommands()];
    const { written, events, bytes } = batch;
    this.closed.push({
      written,
      events,
      bytes,
      outbox,
      rewrites,
      place,
      oldest: ledger.oldest ?? place,
      closedAt: clock.now(),
    });
    this.batchesClosed++;
    this.open = emptyBatch();
    // A large record is moved only in a batch of its own, which a busy shard would never have.
    if (this.isForced && !isEmpty && ledger.needsCompaction && !ledger.canCompactWithin(roomBytes)) this.close();
    this.isForced = false;
  }

  private async commit({ written, events, outbox, rewrites, place, oldest, closedAt }: ClosedBatch): Promise<void> {
    // No gateway keeps the records of requests, so they come last, where it need not decode them.
    const [forGateways, ofRequests]: [Written[], Written[]] = [[], []];
    for (const each of written.values()) (isRequestRecord(each.change.kind) ? ofRequests : forGateways).push(each);
    const ordered = forGateways.concat(ofRequests);
    const header = {
      oldest: oldest.sequence,
      gatewayRows: forGateways.length,
      events: events.length > 0 ? events : undefined,
    };
    const sequence = await this.parts.writer.append(header, ordered.map(rowOf).concat(rewrites));
    if (this.stopped) return;

    place.sequence = sequence;
    this.lastClosedAt = closedAt;
    ordered.forEach(({ change, line }, position) => {
      if (!line || change.data === null) return;
      const { kind, namespace, name, pool, state, data, writes } = change;
      const { version, edited, allocated } = versionsAfter(change, line.committed, versionAt(sequence, position));
      line.committed = { kind, namespace, name, pool, state, data, version, edited, allocated, writes } as StoredRecord;
    });
    // The next batch goes to the disk while this one's answers go out.
    this.inFlight = false;
    this.flush();
    const changeOf = (key: string): Change | undefined => {
      const each = written.get(key);
      return each?.line?.committed ?? (each && { ...each.change, version: versionAt(sequence, ordered.indexOf(each)) });
    };
    const commit = { sequence, changeOf };
    for (const send of outbox) send(commit);
    this.parts.committed(oldest.sequence);
  }
}

/** A change that followed an uncommitted edit or allocation could not know its version. By now it is known. */
function rowOf({ change, row, versions, base, line }: Written): Uint8Array {
  const known = versionsAfter(change, line?.committed);
  return known.edited === versions.edited && known.allocated === versions.allocated
    ? row
    : encodeChange(change, known, base);
}
