import { backOffMs } from "../../../protocol/back-off.js";
import { messageOf } from "../../../protocol/errors.js";
import type { HistoryLog, PendingRecord } from "../../../protocol/records/index.js";
import { pause } from "../../lib/bus/index.js";
import { decodeChunkHeader, encodeChunk, type KeptEntry } from "../../lib/history/index.js";
import type { ShardState } from "../runtime/env.js";

/** After a chunk, the entries of the next this many milliseconds share one. */
const GATHER_MS = 200;
const BACK_OFF = { firstMs: 100, maxMs: 1000 };
/** An election passes in silence. */
const QUIET_MS = 10_000;
const RELEASED_IN_TURN_MAX = 256;

/** The shard's last chunk in the log, and the version of that chunk's last entry. */
interface Tip {
  sequence: number;
  through: number;
}

/**
 * Takes a shard's committed entries to one log, each exactly once. They go in the order of their versions, and each
 * chunk names the shard's last. So whoever owns the shard, however much later, learns from the log what it has.
 */
export class Shipper {
  /** The keys of entries that are not yet on their way. */
  private readonly waiting = new Set<string>();
  private tip: Tip | undefined;
  private isRunning = false;
  private isStopped = false;
  private trouble: { since: number; isLogged: boolean; attempts: number } | undefined;

  constructor(
    private readonly log: HistoryLog,
    private readonly shard: Omit<ShardState, "hosts">,
    /** Removes the records of entries that the log has. */
    private readonly release: (keys: string[]) => void,
  ) {}

  note(key: string): void {
    this.waiting.add(key);
  }

  /** After a commit, and after a load. */
  wake(): void {
    if (this.isRunning || this.waiting.size === 0) return;
    this.isRunning = true;
    void this.run();
  }

  stop(): void {
    this.isStopped = true;
  }

  private async run(): Promise<void> {
    const { clock } = this.shard.ports;
    // The commit's answers go out first.
    await pause(clock, 0);
    for (let ready = this.takeReady(); ready.length > 0 && !this.isStopped; ready = this.takeReady()) {
      while (ready.length > 0 && !this.isStopped) {
        try {
          const through = await this.ship(ready);
          const left = ready.findIndex(({ version }) => version > through);
          const keys = ready.splice(0, left < 0 ? ready.length : left).map(({ key }) => key);
          while (keys.length > 0) this.release(keys.splice(0, RELEASED_IN_TURN_MAX));
          this.noteSuccess();
        } catch (error) {
          await pause(clock, this.noteFailure(error));
        }
      }
      await pause(clock, GATHER_MS);
    }
    this.isRunning = false;
  }

  /** The committed entries, in order. A gap that is among them takes no more counts. */
  private takeReady(): (KeptEntry & { key: string })[] {
    const { ledger, store } = this.shard;
    const committed: (KeptEntry & { key: string })[] = [];
    for (const key of this.waiting) {
      const record = ledger.committed(key) as PendingRecord | undefined;
      if (record) committed.push({ key, version: record.version, entry: record.data.entry });
    }
    committed.sort((left, right) => left.version - right.version);
    // If later entries passed a gap whose next count is then lost in a crash, the gap would seem stored.
    const changing = committed.findIndex(
      ({ key, entry }) => entry.type === "gap" && store.entries.get(key)?.record.data !== ledger.committed(key)?.data,
    );
    const ready = changing < 0 ? committed : committed.slice(0, changing);
    for (const { key, entry } of ready) {
      this.waiting.delete(key);
      if (entry.id === store.openGaps.get(this.log)) store.openGaps.delete(this.log);
    }
    return ready;
  }

  /** Returns the version up to which the log has this shard's entries. */
  private async ship(ready: KeptEntry[]): Promise<number> {
    const { history, journal } = this.shard.ports;
    const tip = this.tip ?? (await this.readTip());
    this.tip = tip;
    if (this.isStopped || (ready[0] as KeptEntry).version <= tip.through) return tip.through;
    const shortage = journal.shortage?.();
    if (shortage?.level === "full") throw new Error(shortage.message);
    const { bytes, through } = encodeChunk(journal.era, ready);
    const result = await history.append(this.log, this.shard.shard, bytes, tip.sequence);
    this.tip = result.outcome === "stored" ? { sequence: result.sequence, through } : undefined;
    if (this.tip) return through;
    throw new Error(result.outcome === "unknown" ? result.problem : "its last chunk has changed");
  }

  private async readTip(): Promise<Tip> {
    const { history, journal } = this.shard.ports;
    const last = await history.last(this.log, this.shard.shard);
    if (!last) return { sequence: 0, through: 0 };
    const { era, through } = decodeChunkHeader(last.bytes);
    // Versions of another journal say nothing of this one's entries.
    return { sequence: last.sequence, through: era === journal.era ? through : 0 };
  }

  private noteSuccess(): void {
    const { ports, shard } = this.shard;
    if (this.trouble?.isLogged) ports.log.info({ shard }, `the history takes ${this.log} entries again`);
    this.trouble = undefined;
  }

  /** Returns how long to wait. */
  private noteFailure(error: unknown): number {
    const { ports, shard } = this.shard;
    const now = ports.clock.now();
    const trouble = (this.trouble ??= { since: now, isLogged: false, attempts: 0 });
    if (!trouble.isLogged && now - trouble.since >= QUIET_MS) {
      trouble.isLogged = true;
      ports.log.warn(
        { shard, problem: messageOf(error) },
        `the history takes no ${this.log} entries, so they wait in the journal: check NATS and its disks`,
      );
    }
    return backOffMs(BACK_OFF, trouble.attempts++);
  }
}
