/**
 * A shard keeps time by the wall clock as it was when the shard was taken, counted on from there without jumps. When
 * the wall clock is set, or the shard moves to a machine whose clock differs, the shard is loaded with all its stored
 * times moved by the difference. So no deadline comes early or late, and what users see follows the wall clock.
 */
import type { Clock } from "../../lib/bus/index.js";

/** A smaller step of the machine's own clock is not worth a load. */
export const OWN_STEP_MS_MIN = 1000;
/** Between two machines' clocks and the journal's, a smaller difference may be a slow write. */
const STEP_MS_MIN = 10_000;

export class ShardClock implements Clock {
  private readonly offset: number;

  constructor(private readonly machine: Clock) {
    this.offset = machine.wall() - machine.now();
  }

  /** How far the machine's clock has been set since the shard was taken, or 0. */
  get step(): number {
    const step = this.wall() - this.now();
    return Math.abs(step) < OWN_STEP_MS_MIN ? 0 : step;
  }

  now(): number {
    return this.machine.now() + this.offset;
  }

  wall(): number {
    return this.machine.wall();
  }

  after(milliseconds: number, run: () => void): () => void {
    return this.machine.after(milliseconds, run);
  }
}

/**
 * How much of the time since another process wrote a batch was a step of the clock. Two clocks say how long ago that
 * was, ours and the journal's. Where they disagree the shorter time counts, since that brings no deadline forward.
 */
export function stepSince(ourAgeMs: number, journalAgeMs: number): number {
  const possible = [ourAgeMs, journalAgeMs].filter((ageMs) => ageMs > -STEP_MS_MIN);
  const step = ourAgeMs - (possible.length > 0 ? Math.min(...possible) : 0);
  return Math.abs(step) < STEP_MS_MIN ? 0 : step;
}
