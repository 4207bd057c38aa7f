import { keyOf } from "../../../protocol/addresses.js";
import type { Shortage } from "../../../protocol/cluster-health.js";
import {
  changesOf,
  decodeBatch,
  shiftTimes,
  type Batch,
  type Change,
  type StoredEvent,
  type StoredRecord,
} from "../../../protocol/records/index.js";
import type { AppendResult, ShardJournal } from "../../../services/lib/journal/index.js";
import type { Process, VirtualClock } from "./clock.js";
import type { Network } from "./network.js";

const TIMEOUT_MS = 1000;
const PAYLOAD_BYTES_MAX = 1024 * 1024;

interface Stored {
  sequence: number;
  id: string;
  bytes: Uint8Array;
  at: number;
}

/** JetStream's fenced append, in memory. Its requests and acknowledgements suffer the network's faults. */
export class MemoryJournal {
  era = 1;
  /** As in an election. */
  isLeaderless = false;
  shortage: Shortage | undefined;
  /** Breaks the fence, to show that the checks notice. */
  ignoresFence = false;
  /** What has been committed: the truth that checks are made against. */
  readonly records = new Map<string, StoredRecord>();
  readonly events: StoredEvent[] = [];
  /** Called with each batch before `records` shows it. */
  readonly listeners: ((batch: Batch & { changes: Change[] }) => void)[] = [];
  shards: Stored[][];
  private sequence = 0;
  /** As they were written, for patches to be laid over. */
  private unshifted = new Map<string, StoredRecord>();

  constructor(
    readonly shardCount: number,
    private readonly clock: VirtualClock,
    private readonly network: Network,
  ) {
    this.shards = Array.from({ length: shardCount }, () => []);
  }

  get bytes(): number {
    return this.shards.flat().reduce((sum, { bytes }) => sum + bytes.length, 0);
  }

  /** Returns a function that puts the journal back as it is now, as a restore from a backup does. */
  backUp(): () => void {
    const [shards, records] = [this.shards.map((batches) => [...batches]), new Map(this.records)];
    const unshifted = new Map(this.unshifted);
    return () => {
      this.era++;
      this.unshifted = new Map(unshifted);
      this.shards = shards.map((batches) => [...batches]);
      this.records.clear();
      for (const [key, record] of records) this.records.set(key, record);
    };
  }

  private store(shard: number, bytes: Uint8Array, id: string, after: number): AppendResult {
    const batches = this.shards[shard]!;
    if (bytes.length > PAYLOAD_BYTES_MAX) throw new Error(`a batch of ${bytes.length} bytes would not pass NATS`);
    if (!this.ignoresFence && (batches.at(-1)?.sequence ?? 0) !== after) return { outcome: "refused" };
    const sequence = ++this.sequence;
    batches.push({ sequence, id, bytes, at: this.clock.now() });
    const decoded = decodeBatch(bytes, sequence);
    const batch = { ...decoded, changes: changesOf(decoded, (patch) => this.unshifted.get(keyOf(patch))) };
    for (const change of batch.changes) {
      if (change.data === null) this.unshifted.delete(keyOf(change));
      else this.unshifted.set(keyOf(change), change);
    }
    // Checks compare stored times with the true time, whatever the owner's clock says.
    const { clockShift } = batch;
    if (clockShift) batch.changes = batch.changes.map((each) => (each.data ? shiftTimes(each, -clockShift) : each));
    for (const listener of this.listeners) listener(batch);
    for (const change of batch.changes) {
      if (change.data === null) this.records.delete(keyOf(change));
      else this.records.set(keyOf(change), change);
    }
    this.events.push(...(batch.events ?? []));
    return { outcome: "stored", sequence };
  }

  private request<Result>(process: Process, serve: () => Result): Promise<Result> {
    const server = { clock: this.clock, timeoutMs: TIMEOUT_MS, isAway: () => this.isLeaderless };
    return this.network.request(process, server, serve);
  }

  portOf(process: Process): ShardJournal {
    return {
      shardCount: this.shardCount,
      era: this.era,
      shortage: () => this.shortage,
      append: (shard, bytes, { id, after }) =>
        this.request(process, () => this.store(shard, bytes, id, after)).catch(() => ({
          outcome: "unknown",
          problem: "timeout",
        })),
      last: (shard) =>
        this.request(process, () => {
          const last = this.shards[shard]!.at(-1);
          return (
            last && { id: last.id, batch: decodeBatch(last.bytes, last.sequence), ageMs: this.clock.now() - last.at }
          );
        }),
      read: async (shard, { from, to }, each) => {
        const found = await this.request(process, () =>
          this.shards[shard]!.filter(({ sequence }) => sequence >= from && sequence <= to),
        );
        for (const { bytes, sequence } of found) each(decodeBatch(bytes, sequence));
      },
      purge: (shard, below) =>
        this.request(
          process,
          () => void (this.shards[shard] = this.shards[shard]!.filter(({ sequence }) => sequence >= below)),
        ),
    };
  }
}
