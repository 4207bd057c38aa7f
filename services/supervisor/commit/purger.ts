import type { SupervisorPorts } from "../ports.js";

/** While the disks fill, room counts for more than old events, or a slow gateway that has to read everything again. */
const SHORT_OF_ROOM_MS = 3000;
/** A gradual purge that falls further behind the appends would let the journal grow without end. */
const PURGES_BEHIND_MAX = 10;

/** Discards batches that no load needs, once every reader has had time to pass them. */
export class Purger {
  /** As the last committed batch names it. */
  oldestNeeded = 0;
  private purgedBelow = 0;
  private running: { isGradual: boolean } | undefined;
  private readonly noted: { sequence: number; at: number }[] = [];

  constructor(
    private readonly shard: number,
    private readonly ports: SupervisorPorts,
    private readonly afterMs: number,
  ) {}

  stop(): void {
    this.running = undefined;
  }

  tick(now: number): void {
    const isShortOfRoom = this.ports.journal.shortage?.() !== undefined;
    const afterMs = isShortOfRoom ? Math.min(this.afterMs, SHORT_OF_ROOM_MS) : this.afterMs;
    const last = this.noted.at(-1);
    const hasMoved = this.oldestNeeded > (last?.sequence ?? this.purgedBelow);
    if (hasMoved && (!last || now - last.at >= afterMs / 3)) this.noted.push({ sequence: this.oldestNeeded, at: now });

    const due = this.noted.filter(({ at }) => now - at >= afterMs);
    const isUrgent = isShortOfRoom || due.length > PURGES_BEHIND_MAX;
    const mayStart = !this.running || (isUrgent && this.running.isGradual);
    if (due.length === 0 || !mayStart) return;
    this.noted.splice(0, due.length);
    void this.purge(Math.max(...due.map(({ sequence }) => sequence)), !isUrgent);
  }

  private async purge(below: number, isGradual: boolean): Promise<void> {
    const purge = (this.running = { isGradual });
    this.purgedBelow = below;
    try {
      const gradually = isGradual ? { isCancelled: () => this.running !== purge } : undefined;
      await this.ports.journal.purge(this.shard, below, gradually);
    } catch (error) {
      this.purgedBelow = 0;
      if (this.running === purge)
        this.ports.log.warn({ err: error, shard: this.shard }, "could not purge the journal; will try again");
    }
    if (this.running === purge) this.running = undefined;
  }
}
