import { Admission, type Cancel, type Clock } from "../../lib/bus/index.js";
import type { Committer } from "../commit/committer.js";
import { Queue } from "./queue.js";

const QUEUED_BYTES_MAX = 64 * 1024 * 1024;

/** The messages that wait in all shards of one supervisor. */
export class Load {
  messages = 0;
  bytes = 0;
  /** When a matchmaker's request last came. */
  private calledAt = -Infinity;
  private readonly admission: Admission;

  constructor(
    private readonly messagesMax: number,
    private readonly clock: Clock,
  ) {
    this.admission = new Admission(messagesMax);
  }

  get isBeingCalled(): boolean {
    return this.clock.now() - this.calledAt <= WHILE_CALLED.lastsMs;
  }

  noteCall(): void {
    this.calledAt = this.clock.now();
  }

  add(bytes: number, sign: 1 | -1): void {
    this.messages += sign;
    this.bytes += sign * bytes;
  }

  /** Messages between actors finish work that was already admitted, so new requests are turned away first. */
  isOver(isNewRequest: boolean): boolean {
    const isFull = isNewRequest
      ? this.admission.refuses(this.messages, this.clock.now())
      : this.messages >= 2 * this.messagesMax;
    return isFull || this.bytes >= QUEUED_BYTES_MAX;
  }
}

/** How much of each kind of work is done before the socket is read again. Counts, so that a simulation repeats. */
const SLICE = { requests: 256, background: 32 };
/** An allocation waits through two or three slices, so they are short for as long as matchmakers call. */
const WHILE_CALLED = { background: 4, requestsForEachMore: 4, lastsMs: 100 };

type Work = () => void;

interface TimedWork {
  readonly nextDueAt: number;
  queueWhatIsDue(now: number): void;
}

export interface SchedulerParts {
  clock: Clock;
  committer: Committer;
  load: Load;
  /** A fault outside any turn leaves memory in doubt, so the shard is loaded afresh. */
  failed(error: unknown): void;
}

/** Does a shard's work in slices: requests first, then background work, then the commit. */
export class Scheduler {
  isStopped = false;
  private timed: TimedWork | undefined;
  private takesBackground = true;
  private readonly requests = new Queue<{ work: Work; bytes: number }>();
  private background = new Queue<Work>();
  private idle = new Queue<Work>();
  private cancelSlice: Cancel | undefined;
  private alarm: { at: number; cancel: Cancel } | undefined;

  constructor(private readonly parts: SchedulerParts) {}

  get backlog(): number {
    return this.background.size;
  }

  get hasNoRequests(): boolean {
    return this.requests.size === 0;
  }

  start(timed: TimedWork): void {
    this.timed = timed;
    this.wake();
  }

  stop(): void {
    this.isStopped = true;
    this.cancelSlice?.();
    this.alarm?.cancel();
    for (let request = this.requests.take(); request; request = this.requests.take())
      this.parts.load.add(request.bytes, -1);
  }

  soon(work: Work, bytes: number): void {
    if (this.isStopped) return;
    this.parts.load.add(bytes, 1);
    this.requests.push({ work, bytes });
    this.wake();
  }

  later(work: Work): void {
    if (this.takesBackground) this.background.push(work);
    this.wake();
  }

  whenIdle(work: Work): void {
    this.idle.push(work);
  }

  /** Background work follows from the records, so the next owner will find it again. */
  dropBackground(): void {
    this.takesBackground = false;
    this.background = new Queue();
    this.idle = new Queue();
  }

  wake(): void {
    const { timed } = this;
    if (timed && !this.isStopped) this.cancelSlice ??= this.parts.clock.after(0, () => this.runSlice(timed));
  }

  /** Wakes if there is work that can be done. */
  resume(): void {
    const { committer } = this.parts;
    const hasBackground = this.background.size > 0 || this.idle.size > 0;
    if ((this.requests.size > 0 && !committer.isFull) || (hasBackground && !committer.isBackedUp)) this.wake();
  }

  private runSlice(timed: TimedWork): void {
    const { committer, load, clock, failed } = this.parts;
    try {
      let served = 0;
      for (; served < SLICE.requests && !committer.isFull; served++) {
        const request = this.requests.take();
        if (!request) break;
        load.add(request.bytes, -1);
        request.work();
      }
      committer.flush();
      timed.queueWhatIsDue(clock.now());
      const share = this.backgroundShare(served);
      for (let done = 0; done < share && !committer.isBackedUp; done++) {
        const work = this.background.take() ?? this.idle.take();
        if (!work) break;
        work();
      }
      committer.flush();
    } catch (error) {
      failed(error);
    }
    this.cancelSlice = undefined;
    this.resume();
    this.setAlarm(timed.nextDueAt);
  }

  private backgroundShare(requestsServed: number): number {
    if (!this.parts.load.isBeingCalled) return SLICE.background;
    return Math.min(WHILE_CALLED.background + requestsServed / WHILE_CALLED.requestsForEachMore, SLICE.background);
  }

  private setAlarm(at: number): void {
    if (this.isStopped || at >= (this.alarm?.at ?? Infinity)) return;
    const { clock } = this.parts;
    this.alarm?.cancel();
    const cancel = clock.after(Math.max(1, at - clock.now()), () => {
      this.alarm = undefined;
      this.wake();
    });
    this.alarm = { at, cancel };
  }
}
