/**
 * Long answers, such as lists and watches, take turns. The supervisor may share the process, so in each pass of the
 * event loop all of them together get half as long as everything else took, however many they are.
 */
import { setImmediate as nextPass } from "node:timers/promises";

export const SLICE_MS = { least: 1, most: 20 };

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
      // Comes only once that answer has done its slice, and waits again.
      await new Promise((resolve) => process.nextTick(resolve));
    } while (waiting.length > 0 && performance.now() < dueAt);
  }
  isServing = false;
}

/** Resolves, when it is the caller's turn, to the `performance.now()` at which that turn ends. */
export function nextSlice(): Promise<number> {
  return new Promise((resolve) => {
    waiting.push(resolve);
    if (!isServing) void serve();
  });
}
