import { Empty, NatsError, type ApiError, type NatsConnection } from "nats";
import { backOffMs } from "../../../protocol/back-off.js";
import { decode } from "../../../protocol/codec.js";
import { messageOf, StadionError } from "../../../protocol/errors.js";
import { subjects } from "../../../protocol/subjects.js";
import { pause, systemClock } from "../../lib/bus/index.js";
import { purgeGradually, STREAM, streamsOf } from "../../lib/journal/index.js";

const ATTEMPT_MS = 2000;
const BACK_OFF = { firstMs: 25, maxMs: 100 };
/** Outlasts an election. */
const APPEND_MS_MAX = 15_000;
const PURGE_EVERY = 1000;

/** Empty messages in the journal: whoever has read up to one has seen every write acknowledged before it. */
export class Markers {
  private inFlight: Promise<unknown> = Promise.resolve();
  private queued: Promise<number> | undefined;
  private appended = 0;
  private isPurging = false;

  constructor(
    private readonly nats: NatsConnection,
    private readonly era: number,
    private readonly isDiskFull: () => boolean,
  ) {}

  /** The sequence of a marker appended after this call. One in flight is too early, so callers share the next. */
  next(): Promise<number> {
    if (this.queued) return this.queued;
    const giveUpAt = performance.now() + APPEND_MS_MAX;
    const queued = this.inFlight.then(() => {
      this.queued = undefined;
      return this.append(giveUpAt);
    });
    this.queued = queued;
    this.inFlight = queued.catch(() => {});
    return queued;
  }

  private async append(giveUpAt: number): Promise<number> {
    for (let attempt = 0; ; attempt++) {
      try {
        // One more write could make NATS turn JetStream off. No server writes now, so the journal's end will do.
        if (this.isDiskFull()) return (await (await streamsOf(this.nats)).info(STREAM)).state.last_seq;
        const reply = await this.nats.request(subjects.journalMarker, Empty, { timeout: ATTEMPT_MS });
        const { seq, error } = decode(reply.data, "json") as { seq: number; error?: ApiError };
        if (error) throw new Error(error.description);
        if (this.appended++ % PURGE_EVERY === 0) this.purgeBelow(seq);
        return seq;
      } catch (error) {
        if (performance.now() >= giveUpAt || this.nats.isClosed()) {
          const why = error instanceof NatsError && error.code === "503" ? "it has no leader" : messageOf(error);
          throw new StadionError("Unavailable", `the journal takes no writes (${why}): check NATS' health and disk`);
        }
        await pause(systemClock, backOffMs(BACK_OFF, attempt));
      }
    }
  }

  /** A reader that waits for a purged marker is released by this one. A failed purge is made up for by the next. */
  private purgeBelow(below: number): void {
    if (this.isPurging) return;
    this.isPurging = true;
    void purgeGradually(this.nats, { subject: subjects.journalMarker, below, era: this.era })
      .catch(() => {})
      .then(() => (this.isPurging = false));
  }
}
