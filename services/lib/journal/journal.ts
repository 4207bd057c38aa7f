import type { Shortage } from "../../../protocol/cluster-health.js";
import type { Batch } from "../../../protocol/records/index.js";

export type AppendResult =
  | { outcome: "stored"; sequence: number }
  /** The subject's last sequence is not the expected one. The last batch may still be this very one. */
  | { outcome: "refused" }
  /** It may or may not be stored: send the same batch again. `isRejected`: the leader said no, as on a full disk. */
  | { outcome: "unknown"; problem: string; isRejected?: boolean };

/** What a shard needs of the journal. The simulation has one of its own. */
export interface ShardJournal {
  readonly shardCount: number;
  /** When the journal was made. A restore makes a new one, and so a later era. */
  readonly era: number;
  /** Never rejects. */
  append(shard: number, batch: Uint8Array, options: { id: string; after: number }): Promise<AppendResult>;
  /** The shard's last batch, from the stream's leader, and its age by the journal's own clock. */
  last(shard: number): Promise<{ id: string; batch: Batch; ageMs: number } | undefined>;
  /** Calls `each` for the shard's batches from `from` to `to`, both of which exist, in order. */
  read(shard: number, range: { from: number; to: number }, each: (batch: Batch) => void): Promise<void>;
  /** Discards the shard's batches below `sequence`. That stalls every append, unless it is done `gradually`. */
  purge(shard: number, sequence: number, gradually?: { isCancelled(): boolean }): Promise<void>;
  /** Whether the disks under it are running out of room, or would with `addedBytes`, where that can be seen. */
  shortage?(addedBytes?: number): Shortage | undefined;
}
