/**
 * Long jobs, such as lists, watches and backups, run in time slices. The supervisor may share the process, so in each
 * pass of the event loop all of them together get half as long as everything else took, however many they are.
 */
import { setImmediate as nextPass } from "node:timers/promises";

const SLICE_MS = { least: 1, most: 20 };

const waiting: ((dueAt: number) => void)[] = [];
let isServing = false;

async function serve(): Promise<void> {
  isServing = true;
  while (waiting.length > 0) {
    const leftAt = performance.now();
    await nextPass();
    const now = performance.now();
    const dueAt = now + Math.min(Math.max((now - leftAt) / 2, SLICE_MS.least), SLICE_MS.most);
    do {
      waiting.shift()?.(dueAt);
      // The next tick comes only after that job has run, and is waiting again.
      await new Promise((resolve) => process.nextTick(resolve));
    } while (waiting.length > 0 && performance.now() < dueAt);
  }
  isServing = false;
}

/** Resolves at the start of the caller's next slice, to the `performance.now()` at which that slice ends. */
export function nextSlice(): Promise<number> {
  return new Promise((resolve) => {
    waiting.push(resolve);
    if (!isServing) void serve();
  });
}

/** For a loop of many small steps: `if (slice.isOver()) await slice.next()`. */
export class TimeSlice {
  private endsAt = performance.now() + SLICE_MS.least;

  isOver(): boolean {
    return performance.now() >= this.endsAt;
  }

  async next(): Promise<void> {
    this.endsAt = await nextSlice();
  }
}
