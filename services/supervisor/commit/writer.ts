import { backOffMs } from "../../../protocol/back-off.js";
import { messageOf } from "../../../protocol/errors.js";
import { encodeBatch, FORMAT_VERSION, type BatchHeader } from "../../../protocol/records/index.js";
import { pause } from "../../lib/bus/index.js";
import type { SupervisorPorts } from "../ports.js";
import { OWN_STEP_MS_MIN, stepSince } from "./clock-steps.js";

export class FencedError extends Error {
  override readonly name = "FencedError";
}

const BACK_OFF = { firstMs: 10, maxMs: 250 };
/** Longer than a NATS election. */
const STALL_MS = 8000;

/** Appends one shard's batches, each fenced on the one before, for as long as nobody else has written. */
export class Writer {
  /** The sequence of the shard's last batch. */
  sequence = 0;
  /** Why the journal takes no writes, once that is more than a passing election. */
  stalledBy: string | undefined;
  private clockShift = 0;
  private stopped = false;
  private batches = 0;
  private readonly ownership: string;
  private readonly ownedSince: number;

  constructor(
    private readonly shard: number,
    private readonly owner: string,
    private readonly ports: SupervisorPorts,
  ) {
    this.ownership = ports.newUid();
    this.ownedSince = ports.clock.now();
  }

  stop(): void {
    this.stopped = true;
  }

  /**
   * Fences the last owner with an empty batch, and returns the sequence from which the live records lie. `before` is
   * this process's last writer of the shard, whose clock can be compared with ours exactly.
   */
  async claim(before?: Writer): Promise<number> {
    const { clock, journal, log } = this.ports;
    for (let tries = 1; ; tries++) {
      const { id = "", batch: last, ageMs = 0 } = (await journal.last(this.shard)) ?? {};
      const isOwn = before !== undefined && id.startsWith(`${before.ownership}.`);
      const step = isOwn ? clock.now() - before.ports.clock.now() : last ? stepSince(clock.now() - last.at, ageMs) : 0;
      this.clockShift = (last?.clockShift ?? 0) + (Math.abs(step) < OWN_STEP_MS_MIN ? 0 : step);
      if (Math.abs(step) >= OWN_STEP_MS_MIN)
        log.warn(
          { shard: this.shard, stepMs: step },
          "the clock differs from the last owner's: deadlines move with it",
        );
      this.sequence = last?.sequence ?? 0;
      try {
        const sequence = await this.append({ oldest: last?.oldest ?? 0 }, []);
        return last?.oldest ?? sequence;
      } catch (error) {
        // The last owner is still writing, and got in between.
        if (!(error instanceof FencedError) || this.stopped || tries >= 20) throw error;
      }
    }
  }

  /** Goes on until the batch is stored. Rejects only if another supervisor has written, or after `stop`. */
  async append(content: Pick<BatchHeader, "oldest" | "gatewayRows" | "events">, rows: Uint8Array[]): Promise<number> {
    const { shard, owner, ownedSince, sequence: after } = this;
    const { journal, clock, observer, log } = this.ports;
    const at = clock.now();
    const { oldest, gatewayRows, events } = content;
    const clockShift = this.clockShift || undefined;
    const id = `${this.ownership}.${++this.batches}`;
    for (let attempt = 0; !this.stopped; attempt++) {
      // Each copy has its own time, by which the next owner compares our clock with the journal's.
      const header = {
        format: FORMAT_VERSION,
        shard,
        previous: after,
        owner,
        ownedSince,
        at: clock.now(),
        clockShift,
        oldest,
        gatewayRows,
        events,
      };
      const bytes = encodeBatch(header, rows);
      const result = await journal.append(shard, bytes, { id, after });
      const outcome = result.outcome === "refused" ? await this.findOutWhy(id, after) : result;
      if (outcome.outcome === "stored") {
        if (this.stalledBy) log.info({ shard }, "the journal takes writes again");
        this.stalledBy = undefined;
        observer?.committed?.(clock.now() - at, bytes.length);
        return (this.sequence = outcome.sequence);
      }
      if (!this.stalledBy && (outcome.isRejected || clock.now() - at > STALL_MS)) {
        this.stalledBy = outcome.problem;
        // The server says once, for all its shards, that the disks are full.
        const level = journal.shortage?.() ? "debug" : "error";
        log[level]({ shard, problem: outcome.problem }, "the journal takes no writes: check NATS and its disks");
      }
      await pause(clock, backOffMs(BACK_OFF, attempt));
    }
    throw new FencedError("the shard was given up");
  }

  /** A refusal may be of the second copy of a batch whose first was stored. */
  private async findOutWhy(
    id: string,
    after: number,
  ): Promise<{ outcome: "stored"; sequence: number } | { outcome: "unknown"; problem: string; isRejected?: boolean }> {
    let last;
    try {
      last = await this.ports.journal.last(this.shard);
    } catch (error) {
      return { outcome: "unknown", problem: messageOf(error) };
    }
    if (last?.id === id) return { outcome: "stored", sequence: last.batch.sequence };
    if (last && last.batch.sequence > after) throw new FencedError(`${last.batch.owner} has taken the shard`);
    return {
      outcome: "unknown",
      problem: `the journal's last batch is ${last?.batch.sequence ?? "missing"}, not ${after}`,
    };
  }
}
