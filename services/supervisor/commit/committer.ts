import {
  BATCH_BYTES_MAX,
  encodeChange,
  versionAt,
  type Change,
  type StoredEvent,
  type StoredRecord,
} from "../../../protocol/records/index.js";
import type { Clock } from "../../lib/bus/index.js";
import type { Ledger, Place } from "./ledger.js";
import type { Writer } from "./writer.js";

export interface Written {
  change: Change;
  row: Uint8Array;
  /** Spec or metadata changed. */
  isEdit: boolean;
  /** The record as it was before. */
  before: StoredRecord | undefined;
}

export interface Commit {
  sequence: number;
  written: ReadonlyMap<string, Written>;
}

/** Something that leaves the shard, and so must wait for its batch. */
export type Speech = (commit: Commit) => void;

export interface FinishedTurn {
  written: Map<string, Written>;
  events: StoredEvent[];
  speech: Speech[];
  bytes: number;
}

interface ClosedBatch extends FinishedTurn {
  rewrites: Uint8Array[];
  place: Place;
  oldest: Place;
}

/** A batch is closed once it has passed one of these, so it holds at most this much and one more turn. */
const CLOSE_AT = { bytes: 192 * 1024, records: 2048, speech: 4096 };
export const TURN_MAX = { bytes: BATCH_BYTES_MAX - CLOSE_AT.bytes, records: 1024 };
const CLOSED_MAX = 8;
const IDLE_REWRITE_BYTES = 128 * 1024;

const emptyBatch = (): FinishedTurn => ({ written: new Map(), events: [], speech: [], bytes: 0 });

export interface CommitterParts {
  ledger: Ledger;
  writer: Writer;
  clock: Clock;
  /** What is owed to hosts. It is gathered as a batch closes, when memory and the batch agree. */
  hosts: { hasCommands(): boolean; takeCommands(): Speech[] };
  committed(oldest: number): void;
  failed(error: unknown): void;
}

/** Group commit: turns gather in the open batch while one batch is in flight. Commit, then speak. */
export class Committer {
  private open = emptyBatch();
  private readonly closed: ClosedBatch[] = [];
  private inFlight = false;
  private isForced = false;
  private stopped = false;

  constructor(private readonly parts: CommitterParts) {}

  /** Background work waits, so that it never stands between an allocation and the disk. */
  get isBackedUp(): boolean {
    return this.closed.length > 0;
  }

  get isFull(): boolean {
    return this.closed.length >= CLOSED_MAX;
  }

  get isIdle(): boolean {
    return !this.inFlight && this.closed.length === 0 && !this.isOpenBatchWanted();
  }

  stop(): void {
    this.stopped = true;
  }

  add({ written, events, speech, bytes }: FinishedTurn): void {
    const { open } = this;
    for (const [key, next] of written) {
      const earlier = open.written.get(key);
      if (earlier) {
        open.bytes -= earlier.row.length;
        next.isEdit ||= earlier.isEdit;
        next.before = earlier.before;
        // A removal goes last, so that a reader loses a set only after its servers.
        if (next.change.data === null) open.written.delete(key);
      }
      open.written.set(key, next);
    }
    for (const event of events) open.events.push(event);
    for (const speak of speech) open.speech.push(speak);
    open.bytes += bytes;
    if (
      open.bytes >= CLOSE_AT.bytes ||
      open.written.size >= CLOSE_AT.records ||
      open.speech.length >= CLOSE_AT.speech
    ) {
      this.close();
    }
  }

  /** Appends even with nothing to say: to go on compacting, or to learn whether the shard is still ours. */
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
    // A batch is wanted for speech alone: a replaced owner learns that it was replaced only from a refused append.
    const { written, speech, events } = this.open;
    return (
      written.size > 0 || speech.length > 0 || events.length > 0 || this.isForced || this.parts.hosts.hasCommands()
    );
  }

  private close(): void {
    const { ledger, hosts, clock } = this.parts;
    const batch = this.open;
    const place = ledger.beginBatch();
    for (const [key, { change, row }] of batch.written) {
      if (change.data === null) ledger.remove(key);
      else ledger.write(key, change, row.length, place);
    }
    const wantedBytes = this.isForced ? IDLE_REWRITE_BYTES : 2 * batch.bytes + 1024;
    const rewrites = ledger.rewrite(place, { wantedBytes, roomBytes: BATCH_BYTES_MAX - batch.bytes, now: clock.now() });
    const speech = [...batch.speech, ...hosts.takeCommands()];
    const { written, events, bytes } = batch;
    this.closed.push({ written, events, bytes, speech, rewrites, place, oldest: ledger.oldest ?? place });
    this.open = emptyBatch();
    this.isForced = false;
  }

  private async commit({ written, events, speech, rewrites, place, oldest }: ClosedBatch): Promise<void> {
    const [news, ofRequests]: [Written[], Written[]] = [[], []];
    for (const each of written.values()) (isAboutRequest(each.change) ? ofRequests : news).push(each);
    const ordered = news.concat(ofRequests);
    const header = { oldest: oldest.sequence, news: news.length, events: events.length > 0 ? events : undefined };
    const sequence = await this.parts.writer.append(header, ordered.map(rowOf).concat(rewrites));
    if (this.stopped) return;

    place.sequence = sequence;
    let position = 0;
    for (const { change } of ordered) {
      change.version = versionAt(sequence, position++);
      if (change.data !== null) change.edited ||= change.version;
    }
    // Or else a write that is based on this batch would conflict with a change of status that waits far behind it.
    for (const later of this.closed.length > 0 ? [...this.closed, this.open] : []) {
      for (const waiting of later.written.values()) waiting.row = rowOf(waiting);
    }
    // The next batch goes to the disk while this one's answers go out.
    this.inFlight = false;
    this.flush();
    const commit = { sequence, written };
    for (const speak of speech) speak(commit);
    this.parts.committed(oldest.sequence);
  }
}

/** No gateway keeps these, so they come last in a batch, where it need not decode them. */
function isAboutRequest({ kind }: Change): boolean {
  return kind === "Answer" || kind === "Ticket" || kind === "Waiter" || kind === "Route";
}

/** A record that followed an uncommitted edit could not know that edit's version. By now it is known. */
function rowOf({ change, row, isEdit, before }: Written): Uint8Array {
  if (change.data === null || change.edited !== 0 || isEdit || !before?.edited) return row;
  change.edited = before.edited;
  return encodeChange(change);
}
