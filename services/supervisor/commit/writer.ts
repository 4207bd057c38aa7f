import { backOffMs } from "../../../protocol/back-off.js";
import { messageOf } from "../../../protocol/errors.js";
import { encodeBatch, FORMAT_VERSION, type BatchHeader } from "../../../protocol/records/index.js";
import { pause } from "../../lib/bus/index.js";
import type { SupervisorPorts } from "../ports.js";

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

  /** Fences the last owner with an empty batch, and returns the sequence from which the live records lie. */
  async claim(): Promise<number> {
    for (let tries = 1; ; tries++) {
      const last = (await this.ports.journal.last(this.shard))?.batch;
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
    const bytes = encodeBatch(
      { format: FORMAT_VERSION, shard, previous: after, owner, ownedSince, at, oldest, gatewayRows, events },
      rows,
    );
    const id = `${this.ownership}.${++this.batches}`;
    for (let attempt = 0; !this.stopped; attempt++) {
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
        log.error({ shard, problem: outcome.problem }, "the journal takes no writes: check NATS and its disks");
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
