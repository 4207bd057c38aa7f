import type { Overload } from "../../../protocol/messages/index.js";

/** An overload is reported for this long after its last refusal. */
export const REPORTED_MS = 10_000;

/** How often a queue has answered Busy in its latest overload. */
export class Refusals {
  lastAt = -Infinity;
  private count = 0;
  private since = 0;

  note(now: number): void {
    if (now - this.lastAt > REPORTED_MS) [this.count, this.since] = [0, now];
    this.count++;
    this.lastAt = now;
  }

  overloadAt(now: number): Overload | undefined {
    return now - this.lastAt > REPORTED_MS ? undefined : { refused: this.count, forMs: now - this.since };
  }
}
