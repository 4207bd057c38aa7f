import { keyOf, poolAddress, type Address } from "../../../protocol/addresses.js";
import type { Message } from "../../../protocol/messages/index.js";
import { FairQueue, Queue, type Cancel, type Clock, type Job } from "../../lib/bus/index.js";
import type { Committer } from "../commit/committer.js";
import type { Load } from "./load.js";

/** How much of each kind of work is done before the socket is read again. Counts, so that a simulation repeats. */
const SLICE = { control: 256, allocations: 256, background: 32 };
/** Costly work ends its share sooner. A simulation's clock stands still meanwhile. */
const SHARE_MS_MAX = 20;
/** An allocation waits through two or three slices, so they are short for as long as matchmakers call. */
const WHILE_CALLED = { background: 4, requestsForEachMore: 4 };

type Work = () => void;

/** Undefined for control: the API's requests and the messages between actors. */
export type LaneName = string | undefined;

export const laneOfPool = (namespace: string, pool: string | undefined): string => keyOf(poolAddress(namespace, pool));

/** Each pool has a lane for its allocations, and each namespace one for its searches. */
export function laneOf(to: Address, { type }: Message): LaneName {
  if (type === "pool.allocate") return laneOfPool(to.namespace, to.name);
  return type === "ticket.open" ? to.namespace : undefined;
}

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

/** Does a shard's work in slices. Control, allocations, deadlines and background work each have a share of every one. */
export class Scheduler {
  isStopped = false;
  readonly lanes: FairQueue;
  private timed: TimedWork | undefined;
  private takesBackground = true;
  private readonly control = new Queue<Job>();
  private due = new Queue<Work>();
  private background = new Queue<Work>();
  private idle = new Queue<Work>();
  private cancelSlice: Cancel | undefined;
  private alarm: { at: number; cancel: Cancel } | undefined;

  constructor(private readonly parts: SchedulerParts) {
    this.lanes = new FairQueue(parts.clock, parts.load.allocations);
  }

  get backlog(): number {
    return this.background.size + this.lanes.ahead;
  }

  get hasNoRequests(): boolean {
    return this.control.size === 0 && this.lanes.isEmpty;
  }

  start(timed: TimedWork): void {
    this.timed = timed;
    this.wake();
  }

  stop(): void {
    this.isStopped = true;
    this.cancelSlice?.();
    this.alarm?.cancel();
    this.lanes.clear();
    while (this.control.size > 0) this.takeControl();
  }

  refuses(lane: LaneName, isNewRequest: boolean): boolean {
    if (lane === undefined) return this.parts.load.refusesControl(isNewRequest);
    return isNewRequest ? this.lanes.refuses(lane) : !this.lanes.hasRoom(lane);
  }

  soon(lane: LaneName, job: Job): void {
    if (this.isStopped) return;
    if (lane === undefined) {
      this.parts.load.addControl(job.bytes, 1);
      this.control.push(job);
    } else this.lanes.push(lane, job);
    this.wake();
  }

  /** No allocation in the lane is decided until this is done. */
  first(lane: string, work: Work): void {
    if (this.isStopped) return;
    this.lanes.pushAhead(lane, work);
    this.wake();
  }

  /** For a timer that need not wait for what hosts have reported. */
  onTime(work: Work): void {
    if (this.takesBackground) this.due.push(work);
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
    this.due = new Queue();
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
    const isUrgent = !this.hasNoRequests || this.due.size > 0;
    const hasBackground = this.background.size > 0 || this.idle.size > 0;
    if ((isUrgent && !committer.isFull) || (hasBackground && !committer.isBackedUp)) this.wake();
  }

  private runSlice(timed: TimedWork): void {
    const { committer, clock, failed } = this.parts;
    try {
      if (committer.isFull) timed.queueWhatIsDue(clock.now());
      else this.shareOut(timed);
      committer.flush();
    } catch (error) {
      failed(error);
    }
    this.cancelSlice = undefined;
    this.resume();
    this.setAlarm(timed.nextDueAt);
  }

  private shareOut(timed: TimedWork): void {
    const { committer, clock } = this.parts;
    const { lanes } = this;
    const batches = committer.batchesClosed;
    lanes.beginSlice();
    const served = this.run(SLICE.control, () => this.takeControl()) + this.run(SLICE.allocations, () => lanes.take());
    // Requests that fill batches keep the committer backed up for as long as they come.
    const hasFilledBatch = committer.batchesClosed > batches;
    committer.flush();
    timed.queueWhatIsDue(clock.now());
    const share = hasFilledBatch ? SLICE.background : this.backgroundShare(served);
    this.run(share, () => this.due.take());
    if (hasFilledBatch || !committer.isBackedUp) this.run(share, () => this.background.take() ?? this.idle.take());
  }

  /** One kind of work ends its share when it fills a batch, so that large writes crowd out no other kind. */
  private run(share: number, next: () => Work | undefined): number {
    const { committer, clock } = this.parts;
    const [batches, endsAt] = [committer.batchesClosed, clock.now() + SHARE_MS_MAX];
    let done = 0;
    for (; done < share && committer.batchesClosed === batches && (done === 0 || clock.now() < endsAt); done++) {
      const work = next();
      if (!work) break;
      work();
    }
    return done;
  }

  private takeControl(): Work | undefined {
    const message = this.control.take();
    if (message) this.parts.load.addControl(message.bytes, -1);
    return message?.work;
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
