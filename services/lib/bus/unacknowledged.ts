import { backOffMs, type BackOffPolicy } from "../../../protocol/back-off.js";

/** Messages that have been sent, and are to be sent again until they are acknowledged. It sets no timer. */
export class Unacknowledged<Key, Message> {
  private readonly waiting = new Map<Key, { message: Message; resends: number; resendAt: number }>();

  constructor(private readonly backOff: BackOffPolicy) {}

  get size(): number {
    return this.waiting.size;
  }

  has(key: Key): boolean {
    return this.waiting.has(key);
  }

  /** Starts the back-off anew if the key is already waiting. */
  add(key: Key, message: Message, now: number): void {
    this.waiting.set(key, { message, resends: 0, resendAt: now + backOffMs(this.backOff, 0) });
  }

  delete(key: Key): void {
    this.waiting.delete(key);
  }

  /** The messages to send again now. Each stays, with a longer wait, until it is deleted. */
  due(now: number): [Key, Message][] {
    const due: [Key, Message][] = [];
    for (const [key, entry] of this.waiting) {
      // A time further ahead than the longest wait means that the clock was set back.
      if (entry.resendAt > now && entry.resendAt <= now + this.backOff.maxMs) continue;
      entry.resendAt = now + backOffMs(this.backOff, ++entry.resends);
      due.push([key, entry.message]);
    }
    return due;
  }
}
