import { SortedMap } from "../../../actors/sorted-map.js";
import type { Clock } from "../../../services/lib/bus/index.js";

/** Mulberry32: the same seed gives the same run. */
export function seededRandom(seed: number): () => number {
  let state = seed >>> 0;
  return () => {
    state = (state + 0x6d2b79f5) >>> 0;
    let mixed = Math.imul(state ^ (state >>> 15), state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}

/** Enough turns of the microtask queue for the longest chain of awaits between two timers. */
const MICROTASK_TURNS = 24;

const TIMERS_AT_ONCE_MAX = 50_000;

export class VirtualClock implements Clock {
  private scheduled = 0;
  private readonly timers = new SortedMap<any, any>(
    undefined,
    (left: any, right: any) => left.at - right.at || left.order - right.order,
  );
  /** Runs after every timer. */
  afterStep: (() => void) | undefined;

  constructor(private time = Date.UTC(2030, 0, 1)) {}

  now(): number {
    return this.time;
  }

  wall(): number {
    return this.time;
  }

  after(milliseconds: number, run: () => void): () => void {
    const timer = { at: this.time + Math.max(0, Math.ceil(milliseconds)), order: this.scheduled++ };
    this.timers.set(timer, run);
    return () => void this.timers.delete(timer);
  }

  /** Runs timers in order until `isDone`, or for `milliseconds`. Returns whether it was done. */
  async run(milliseconds: number, isDone: () => unknown = () => false): Promise<boolean> {
    const end = this.time + milliseconds;
    let atOnce = 0;
    for (;;) {
      for (let turn = 0; turn < MICROTASK_TURNS; turn++) await undefined;
      this.afterStep?.();
      if (isDone()) return true;
      const timer = this.timers.minKey();
      if (!timer || timer.at > end) break;
      const run = this.timers.get(timer);
      this.timers.delete(timer);
      atOnce = timer.at === this.time ? atOnce + 1 : 0;
      if (atOnce > TIMERS_AT_ONCE_MAX) throw new Error("something spins: the clock cannot move on");
      this.time = timer.at;
      run();
    }
    this.time = end;
    return false;
  }
}

/** One simulated process: nothing of it runs while it is frozen, or after it was killed. */
export class Process implements Clock {
  isDead = false;
  /** It runs, but reaches neither the bus nor the journal. */
  isCutOff = false;
  /** How far its wall clock is ahead of the true time. */
  clockAheadMs = 0;
  /** How much longer each of its messages takes, either way. */
  distanceMs = 0;
  private held: (() => void)[] | undefined;

  constructor(
    readonly name: string,
    private readonly clock: VirtualClock,
  ) {}

  get isFrozen(): boolean {
    return this.held !== undefined;
  }

  now(): number {
    return this.clock.now();
  }

  wall(): number {
    return this.clock.now() + this.clockAheadMs;
  }

  after(milliseconds: number, run: () => void): () => void {
    let isCancelled = false;
    const guarded = (): void => {
      if (this.isDead || isCancelled) return;
      if (this.held) this.held.push(guarded);
      else run();
    };
    const cancel = this.clock.after(milliseconds, guarded);
    return () => {
      isCancelled = true;
      cancel();
    };
  }

  freeze(): void {
    this.held ??= [];
  }

  wake(): void {
    const held = this.held ?? [];
    this.held = undefined;
    for (const run of held) this.clock.after(0, run);
  }
}
