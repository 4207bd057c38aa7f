import type { SupervisorPorts } from "../ports.js";

/** While the disks fill, room counts for more than old events, or a slow gateway that has to read everything again. */
const SHORT_OF_ROOM_MS = 3000;

/** Discards batches that no load needs, once every reader has had time to pass them. */
export class Purger {
  /** As the last committed batch names it. */
  oldestNeeded = 0;
  private purgedBelow = 0;
  private readonly noted: { sequence: number; at: number }[] = [];

  constructor(
    private readonly shard: number,
    private readonly ports: SupervisorPorts,
    private readonly afterMs: number,
  ) {}

  tick(now: number): void {
    const afterMs = this.ports.journal.shortage?.() ? Math.min(this.afterMs, SHORT_OF_ROOM_MS) : this.afterMs;
    const last = this.noted.at(-1);
    const hasMoved = this.oldestNeeded > (last?.sequence ?? this.purgedBelow);
    if (hasMoved && (!last || now - last.at >= afterMs / 3)) this.noted.push({ sequence: this.oldestNeeded, at: now });

    const [first] = this.noted;
    if (!first || now - first.at < afterMs) return;
    this.noted.shift();
    this.purgedBelow = first.sequence;
    this.ports.journal.purge(this.shard, first.sequence).catch((error: unknown) => {
      this.purgedBelow = 0;
      this.ports.log.warn({ err: error, shard: this.shard }, "could not purge the journal; will try again");
    });
  }
}
