/** A burst of changes makes one review, and so one report. */
export const REVIEW_EVERY_MS = 25;
const REVIEW_EVERY_MS_MAX = 1000;
const WINDOW_MS = 1000;

/**
 * How often one supervisor reviews a pool for its matches alone. A review, with the Fleet's new status, costs as much
 * as ten allocations, so the more pools are busy, the less often each gets one.
 */
export class ReviewPace {
  private readonly busy = new Set<string>();
  private busyBefore = 0;
  private windowStart = 0;

  /** Notes that the pool is busy, and gives the least time between its reviews. */
  pauseFor(pool: string, now: number): number {
    const elapsed = Math.abs(now - this.windowStart);
    if (elapsed >= WINDOW_MS) {
      this.busyBefore = elapsed < 2 * WINDOW_MS ? this.busy.size : 0;
      this.busy.clear();
      this.windowStart = now;
    }
    this.busy.add(pool);
    return Math.min(REVIEW_EVERY_MS * Math.max(this.busy.size, this.busyBefore), REVIEW_EVERY_MS_MAX);
  }
}
