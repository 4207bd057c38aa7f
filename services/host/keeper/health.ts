import type { Health } from "../../../protocol/resources/index.js";
import { hasFreeDescriptor } from "./descriptors.js";
import { after, LATE_MS, type Cancel } from "./timers.js";

/** Counts the periods in which the keeper listened and heard no ping. Any other period is left out. */
export class HealthCheck {
  private hasPinged = false;
  private startsOnPing = false;
  private mayHaveMissedPing = false;
  private misses = 0;
  private cancel?: Cancel;

  constructor(
    private readonly health: Health,
    private readonly fail: (message: string) => void,
  ) {}

  /** The game's process has begun. */
  start(): void {
    this.checkIn(Math.max(0, this.health.initialDelaySeconds) + this.health.periodSeconds);
  }

  /** For a game that may have no way to ping. */
  startOnPing(): void {
    this.startsOnPing = true;
  }

  ping(): void {
    this.hasPinged = true;
    if (!this.startsOnPing) return;
    this.startsOnPing = false;
    this.checkIn(this.health.periodSeconds);
  }

  /** The keeper has refused a connection or a call of the game, which may have been a ping. */
  excuse(): void {
    this.mayHaveMissedPing = true;
  }

  stop(): void {
    this.startsOnPing = false;
    this.cancel?.();
  }

  private checkIn(seconds: number): void {
    if (this.health.disabled) return;
    const dueAt = performance.now() + seconds * 1000;
    this.cancel = after(seconds * 1000, () => this.check(performance.now() - dueAt > LATE_MS));
  }

  private check(isLate: boolean): void {
    const { periodSeconds, failureThreshold } = this.health;
    const cannotAccept = !hasFreeDescriptor();
    if (this.hasPinged) this.misses = 0;
    else if (!isLate && !cannotAccept && !this.mayHaveMissedPing) this.misses++;
    this.hasPinged = false;
    this.mayHaveMissedPing = cannotAccept;
    if (this.misses < failureThreshold) return this.checkIn(periodSeconds);
    this.fail(
      `the game did not call Health for ${failureThreshold} x ${periodSeconds} s: ` +
        "call it at least once a period, or change spec.health",
    );
  }
}
