import type { Cancel, Clock } from "../../../lib/bus/index.js";

/** A game that is not Ready by now is probably waiting, not computing, so the next game may start. */
const START_SLOT_MS_MAX = 3000;

/** Lets a few games start at a time, so that a burst of starts does not starve the matches on the host. */
export class StartPacer {
  private readonly waiting = new Set<string>();
  private readonly starting = new Map<string, Cancel>();
  private isAdmitting = false;

  constructor(
    private readonly clock: Clock,
    private readonly startingMax: number,
    private readonly start: (uid: string) => void,
  ) {}

  enqueue(uid: string): void {
    if (this.startingMax === Infinity) return this.start(uid);
    this.waiting.add(uid);
    this.admit();
  }

  /** The server has come up, or never will. */
  finish(uid: string): void {
    this.waiting.delete(uid);
    this.starting.get(uid)?.();
    if (this.starting.delete(uid)) this.admit();
  }

  stop(): void {
    for (const cancel of this.starting.values()) cancel();
    this.starting.clear();
    this.waiting.clear();
  }

  private admit(): void {
    // A runtime may finish a start from inside it; the loop below then goes on, with no recursion.
    if (this.isAdmitting) return;
    this.isAdmitting = true;
    try {
      for (const uid of this.waiting) {
        if (this.starting.size >= this.startingMax) break;
        this.waiting.delete(uid);
        this.starting.set(
          uid,
          this.clock.after(START_SLOT_MS_MAX, () => this.finish(uid)),
        );
        this.start(uid);
      }
    } finally {
      this.isAdmitting = false;
    }
  }
}
