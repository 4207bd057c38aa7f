import type { HistoryLog, PendingData } from "../../../protocol/records/index.js";
import { decodeChunk, type ShardHistory } from "../../../services/lib/history/index.js";
import type { AppendResult } from "../../../services/lib/journal/index.js";
import type { Process, VirtualClock } from "./clock.js";
import type { Network } from "./network.js";

const TIMEOUT_MS = 3000;

type Entry = PendingData["entry"];

/** The history's logs, in memory. Requests and acknowledgements suffer the network's faults. */
export class MemoryHistory {
  /** It answers nothing, while the journal may work. */
  isAway = false;
  /** Forgets each shard's last chunk at once, to show that the checks notice. */
  forgetsLast = false;
  /** The acknowledgement of one chunk in so many is lost. */
  losesOneIn = Infinity;
  /** What has been stored, in order, repeats and all. */
  readonly entries: Record<HistoryLog, Entry[]> = { matches: [], audit: [] };
  readonly listeners: ((entry: Entry, log: HistoryLog) => void)[] = [];
  chunks = 0;
  private readonly tips = new Map<string, { sequence: number; bytes: Uint8Array }>();

  constructor(
    private readonly clock: VirtualClock,
    private readonly network: Network,
  ) {}

  private store(log: HistoryLog, shard: number, bytes: Uint8Array, after: number): AppendResult {
    const subject = `${log}.${shard}`;
    if (bytes.length > 1024 * 1024) throw new Error(`a chunk of ${bytes.length} bytes would not pass NATS`);
    if (!this.forgetsLast && (this.tips.get(subject)?.sequence ?? 0) !== after) return { outcome: "refused" };
    const sequence = ++this.chunks;
    if (!this.forgetsLast) this.tips.set(subject, { sequence, bytes });
    for (const { entry } of decodeChunk(bytes).entries) {
      this.entries[log].push(entry);
      for (const listener of this.listeners) listener(entry, log);
    }
    return sequence % this.losesOneIn === 0
      ? { outcome: "unknown", problem: "timeout" }
      : { outcome: "stored", sequence };
  }

  portOf(process: Process): ShardHistory {
    const request = <Result>(serve: () => Result): Promise<Result> =>
      this.network.request(process, { clock: this.clock, timeoutMs: TIMEOUT_MS, isAway: () => this.isAway }, serve);
    return {
      last: (log, shard) => request(() => this.tips.get(`${log}.${shard}`)),
      append: (log, shard, bytes, after) =>
        request(() => this.store(log, shard, bytes, after)).catch(() => ({ outcome: "unknown", problem: "timeout" })),
    };
  }
}
