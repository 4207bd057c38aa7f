import { after } from "../timers.js";

/** Lets callers through one at a time, with a gap in which the keeper serves the SDK. */
export class Pace {
  private readonly waiting: (() => void)[] = [];
  private isInGap = false;

  constructor(private readonly gapMs: number) {}

  async turn(signal: AbortSignal): Promise<void> {
    await new Promise<void>((resolve) => {
      this.waiting.push(resolve);
      if (!this.isInGap) this.next();
    });
    signal.throwIfAborted();
  }

  private next(): void {
    const first = this.waiting.shift();
    this.isInGap = first !== undefined;
    if (!first) return;
    first();
    // The gap begins once the caller's own work is done.
    setImmediate(() => after(this.gapMs, () => this.next()));
  }
}
