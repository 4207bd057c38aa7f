import type { HistoryLog } from "../../../protocol/records/index.js";
import type { AppendResult } from "../journal/index.js";

/** What a shard needs of the history. The simulation has one of its own. */
export interface ShardHistory {
  /** The shard's last chunk, from the log's leader. Undefined if none is kept. */
  last(log: HistoryLog, shard: number): Promise<{ sequence: number; bytes: Uint8Array } | undefined>;
  /** Refused unless the shard's last chunk has the sequence `after`, or there is none and that is 0. Never rejects. */
  append(log: HistoryLog, shard: number, chunk: Uint8Array, after: number): Promise<AppendResult>;
}
