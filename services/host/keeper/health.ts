import type { Health } from "../../../protocol/resources/index.js";
import { after, type Cancel } from "./timers.js";

/** Counts checks that found no ping, not seconds, so no game fails because its keeper was paused. */
export class HealthCheck {
  private hasPinged = false;
  private startsOnPing = false;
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

  stop(): void {
    this.startsOnPing = false;
    this.cancel?.();
  }

  private checkIn(seconds: number): void {
    if (!this.health.disabled) this.cancel = after(seconds * 1000, () => this.check());
  }

  private check(): void {
    const { periodSeconds, failureThreshold } = this.health;
    this.misses = this.hasPinged ? 0 : this.misses + 1;
    this.hasPinged = false;
    if (this.misses < failureThreshold) return this.checkIn(periodSeconds);
    this.fail(
      `the game did not call Health for ${failureThreshold} x ${periodSeconds} s: ` +
        "call it at least once a period, or change spec.health",
    );
  }
}
