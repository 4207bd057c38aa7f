import type { IncomingMessage } from "node:http";
import { FairQueue, QueueBudget, systemClock } from "../../lib/bus/index.js";
import type { Identity } from "../access.js";

export const UNCHECKED_MAX = 4096;
export const TOO_MANY =
  "more allocations come from this caller than the gateway can serve in time; retry shortly, or use another gateway";

/** How many allocations begin in one pass of the event loop. */
const SLICE = 64;
/**
 * While connections come without a break, they are accepted faster than their requests are served. That moves the
 * excess from the kernel's backlog into the queue, where it is refused, which frees connections for their callers.
 */
const CONNECTIONS_FOR_EACH_REQUEST = 4;
const HOLD_MS_MAX = 100;
/** Callers that retry at once make each pass long with refusals, which would leave no time for grants. */
const REFUSALS_FOR_EACH_MORE = 8;

/** The fleet is in the body, so before that is read a caller is known only by its credential and its address. */
export function callerOf({ socket }: IncomingMessage, identity: Identity | undefined): string {
  return `${identity?.name ?? ""} ${socket.remoteAddress}`;
}

/**
 * Where allocations over HTTP wait for their turn, before they are decoded and checked. Node.js accepts one
 * connection in each pass of its event loop, so while connections come, most passes begin no request and stay short.
 */
export class Entrance {
  refused = 0;
  private readonly queue = new FairQueue(systemClock, new QueueBudget(UNCHECKED_MAX));
  private refusedBeforePass = 0;
  private hasAccepted = false;
  private hold: { passes: number; since: number } | undefined;
  private isScheduled = false;

  /** Ask before the body is read. One that is slow to come has no place in the queue, and so keeps nobody out. */
  refuses(caller: string): boolean {
    const refuses = this.queue.refuses(caller);
    if (refuses) this.refused++;
    return refuses;
  }

  /** Resolves when the caller's turn has come. Its body is counted in the budget for bodies, and so not here. */
  turn(caller: string): Promise<void> {
    this.schedule();
    return new Promise((work) => this.queue.push(caller, { work, bytes: 0 }));
  }

  noteConnection(): void {
    this.hasAccepted = true;
    this.schedule();
  }

  private schedule(): void {
    if (this.isScheduled) return;
    this.isScheduled = true;
    setImmediate(() => this.pass());
  }

  private pass(): void {
    this.isScheduled = false;
    this.queue.beginSlice();
    for (let left = this.sliceSize(); left > 0 && !this.queue.isEmpty; left--) this.queue.take()?.();
    this.refusedBeforePass = this.refused;
    this.hasAccepted = false;
    if (this.queue.isEmpty) this.hold = undefined;
    else this.schedule();
  }

  private sliceSize(): number {
    if (!this.hasAccepted) {
      this.hold = undefined;
      return SLICE + (this.refused - this.refusedBeforePass) / REFUSALS_FOR_EACH_MORE;
    }
    const now = systemClock.now();
    const hold = (this.hold ??= { passes: 0, since: now });
    const earned = ++hold.passes / CONNECTIONS_FOR_EACH_REQUEST;
    // Requests that begin together share a commit, so the slice is saved up.
    if (earned < SLICE && now - hold.since < HOLD_MS_MAX) return 0;
    this.hold = undefined;
    return earned;
  }
}
