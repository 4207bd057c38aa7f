import { ACTORS } from "../../../actors/index.js";
import { backOffMs } from "../../../protocol/back-off.js";
import type { StoredRecord } from "../../../protocol/records/index.js";
import { REVIEW_EVERY_MS } from "./review-pace.js";
import { Timetable } from "./timetable.js";

const RESEND_BACK_OFF = { firstMs: 1000, maxMs: 1000 };

export type Due = { key: string; what: "review" | "deadline" | "resend" };

/** When to wake actors that have had no message: for a pool's review, at a deadline, or to send something again. */
export class Timers {
  private readonly tables = { review: new Timetable(), deadline: new Timetable(), resend: new Timetable() };
  /** When each pool was last reviewed. Infinity while its review is queued. */
  private readonly reviewedAt = new Map<string, number>();
  private readonly unacknowledged = new Map<string, { name: string | number; resends: number }>();

  get nextAt(): number {
    const { review, deadline, resend } = this.tables;
    return Math.min(review.next, deadline.next, resend.next);
  }

  takeDue(now: number): Due | undefined {
    for (const what of ["review", "deadline", "resend"] as const) {
      const key = this.tables[what].takeDue(now);
      if (key === undefined) continue;
      if (what === "review") this.reviewedAt.set(key, Infinity);
      return { key, what };
    }
    return undefined;
  }

  /** At `time`, but no sooner than `gapMs` after the pool's last review. */
  reviewAt(pool: string, time: number, gapMs = REVIEW_EVERY_MS): void {
    const at = Math.max(time, (this.reviewedAt.get(pool) ?? 0) + gapMs);
    if (at < (this.tables.review.timeOf(pool) ?? Infinity)) this.tables.review.set(pool, at);
  }

  /** Without a time, the pool is gone. */
  noteReview(pool: string, now?: number): void {
    if (now === undefined) this.reviewedAt.delete(pool);
    else this.reviewedAt.set(pool, now);
  }

  /** Returns the record's own deadline. */
  setDeadline(key: string, record: StoredRecord | undefined, notBefore = 0): number {
    const at = record && ACTORS.get(record.kind)?.deadline?.(record.data as never, record.state);
    this.tables.deadline.set(key, at === undefined ? undefined : Math.max(at, notBefore));
    return at ?? Infinity;
  }

  /** Whatever is unacknowledged is due at once. */
  resendNow(now: number): void {
    for (const key of this.unacknowledged.keys()) this.tables.resend.set(key, now);
  }

  /**
   * Returns whether anything is unacknowledged. A resend that is scheduled is never put off, or a stream of new messages
   * would hold back one that was lost.
   */
  setResend(key: string, record: StoredRecord | undefined, now: number, isResending = false): boolean {
    const definition = record && ACTORS.get(record.kind);
    const name = record && definition?.unacknowledged?.(record.data as never, record.state);
    const { resend } = this.tables;
    if (name === undefined) {
      if (this.unacknowledged.delete(key)) resend.set(key, undefined);
      return false;
    }
    const known = this.unacknowledged.get(key);
    if (known?.name === name && !isResending) return true;
    const resends = known?.name === name ? known.resends + 1 : 0;
    this.unacknowledged.set(key, { name, resends });
    const at = now + backOffMs(definition?.resendBackOff ?? RESEND_BACK_OFF, resends);
    resend.set(key, Math.min(at, resend.timeOf(key) ?? Infinity));
    return true;
  }
}
