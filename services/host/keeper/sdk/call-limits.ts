import { setTimeout as sleep } from "node:timers/promises";
import { status } from "@grpc/grpc-js";
import { SdkError } from "./errors.js";

/** More than the calls that may wait for the control plane, so that those leave room for pings and reads. */
export const OPEN_CALLS_MAX = 2000;
export const WATCHES_MAX = 64;
const WINDOW_MS = 1000;
const BUSY_MS_MAX = 250;
/** No call takes longer by itself. One that seems to was interrupted by the system. */
const CALL_MS_MAX = 10;

/** Bounds the memory and the time that one game's calls take in the keeper. */
export class CallLimits {
  private readonly open = { calls: 0, watches: 0 };
  private windowEnd = 0;
  private busyMs = 0;
  private nextWindow?: Promise<void>;

  constructor(private readonly reached: (limit: string) => void) {}

  /** Counts a call or a watch until the function that this returns is called. Throws past the limit. */
  enter(kind: "calls" | "watches"): () => void {
    const limit = kind === "calls" ? OPEN_CALLS_MAX : WATCHES_MAX;
    if (this.open[kind] >= limit) {
      const message = `a game may have ${limit} ${kind} open, so close those that it does not use`;
      this.reached(message);
      throw new SdkError(message, status.RESOURCE_EXHAUSTED);
    }
    this.open[kind]++;
    let isOpen = true;
    return () => {
      if (isOpen) this.open[kind]--;
      isOpen = false;
    };
  }

  /** Runs the game's calls in order. Once they have had their share of a second, the rest wait for the next. */
  async run<Result>(call: () => Result): Promise<Awaited<Result>> {
    while (this.nextWindow) await this.nextWindow;
    const startedAt = performance.now();
    if (startedAt >= this.windowEnd) [this.windowEnd, this.busyMs] = [startedAt + WINDOW_MS, 0];
    let result: Result;
    try {
      result = call();
    } finally {
      this.busyMs += Math.min(performance.now() - startedAt, CALL_MS_MAX);
      if (this.busyMs > BUSY_MS_MAX) this.pause();
    }
    return await result;
  }

  private pause(): void {
    this.reached(`its calls took the keeper over ${BUSY_MS_MAX} ms a second and were delayed, so call less often`);
    this.nextWindow = sleep(Math.max(0, this.windowEnd - performance.now())).then(() => {
      this.nextWindow = undefined;
      this.windowEnd = 0;
    });
  }
}
