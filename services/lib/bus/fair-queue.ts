import type { Clock } from "./ports.js";
import { Queue } from "./queue.js";

type Work = () => void;

export interface Job {
  bytes: number;
  work: Work;
  /** Answers Busy in place of the work, if that has waited too long. Without it, the work is always done. */
  turnAway?: Work;
}

/** A burst may wait this long, which is less than a caller waits before it sends again. */
const BURST_MS = 500;
/** A queue this short is no overload, however slow the machine is just then. */
const BURST_MIN = 256;
/** After a burst, and until refusals stop, a lane holds what it can serve in this time: more would only wait longer. */
const DELAY_MS = 100;
const SHEDDING_MS = 1000;
const ROOM_MIN = 16;
const SLICES_HELD = 1.5;
/** A longer pause between two slices is an outage, such as an election. It says nothing about the load. */
const PAUSE_MS_MAX = 250;
/** An overload is reported for this long after its last refusal. */
const REPORTED_MS = 10_000;
const BYTES_MAX = 64 * 1024 * 1024;

interface Item {
  job: Job;
  /** By the queue's own time. */
  joinedAt: number;
  /** The lane's `served` when it joined. */
  servedBefore: number;
}

class Lane {
  readonly items = new Queue<Item>();
  readonly ahead = new Queue<Work>();
  bytes = 0;
  served = 0;
  /** The last slice that served it, and `served` before that. */
  slice = { number: 0, servedBefore: 0 };
  room = BURST_MIN;
  shedsUntil = -Infinity;
  refusals: { count: number; since: number; lastAt: number } | undefined;

  get size(): number {
    return this.items.size + this.ahead.size;
  }

  noteRefusal(now: number): void {
    this.shedsUntil = now + SHEDDING_MS;
    if (!this.refusals || now - this.refusals.lastAt > REPORTED_MS) this.refusals = { count: 0, since: now, lastAt: 0 };
    this.refusals.count++;
    this.refusals.lastAt = now;
  }
}

/** What several queues may hold together. Once it is used up, only a lane that has less than its share gets more. */
export class QueueBudget {
  messages = 0;
  bytes = 0;
  /** Those that are not empty. */
  lanes = 0;

  constructor(private readonly messagesMax: number) {}

  refuses(laneMessages: number, laneBytes: number): boolean {
    const isOver = (all: number, own: number, max: number): boolean =>
      all >= 2 * max || (all >= max && own >= max / this.lanes);
    return isOver(this.messages, laneMessages, this.messagesMax) || isOver(this.bytes, laneBytes, BYTES_MAX);
  }
}

/** Work in lanes that take turns, each bounded by how long its work waits. A flood fills only its own lane. */
export class FairQueue {
  /** How many items wait that were pushed ahead. */
  ahead = 0;
  private readonly lanes = new Map<string, Lane>();
  private readonly turns = new Queue<Lane>();
  private slices = 0;
  private servedMs = 0;
  private sliceAt: number;
  private prunedAt: number;

  constructor(
    private readonly clock: Clock,
    private readonly budget: QueueBudget,
  ) {
    this.sliceAt = this.prunedAt = clock.now();
  }

  get isEmpty(): boolean {
    return this.turns.size === 0;
  }

  /** Whether a new request must be turned away, which is then counted. */
  refuses(key: string): boolean {
    const lane = this.laneOf(key);
    const now = this.clock.now();
    const { size } = lane.items;
    if (!(now < lane.shedsUntil && size >= lane.room) && !this.budget.refuses(size, lane.bytes)) return false;
    lane.noteRefusal(now);
    return true;
  }

  /** For what finishes work that was admitted elsewhere, which is not bounded by delay and may take a double share. */
  hasRoom(key: string): boolean {
    const lane = this.laneOf(key);
    return !this.budget.refuses(lane.items.size / 2, lane.bytes);
  }

  push(key: string, job: Job): void {
    const { items, served } = this.join(key, job.bytes);
    items.push({ job, joinedAt: this.ownTime(), servedBefore: served });
    this.budget.messages++;
  }

  /** Before all that `push` has put in its lane. The caller bounds these. */
  pushAhead(key: string, work: Work): void {
    this.join(key, 0).ahead.push(work);
    this.ahead++;
  }

  /** Call before each run of `take`. */
  beginSlice(): void {
    this.slices++;
    this.servedMs = this.ownTime();
    const now = (this.sliceAt = this.clock.now());
    if (now - this.prunedAt < REPORTED_MS) return;
    this.prunedAt = now;
    for (const [key, lane] of this.lanes)
      if (lane.size === 0 && now > lane.shedsUntil + REPORTED_MS) this.lanes.delete(key);
  }

  take(): Work | undefined {
    for (let lane = this.turns.take(); lane; lane = this.turns.take()) {
      const work = lane.ahead.take();
      if (work) this.ahead--;
      const next = work ?? this.takeInTime(lane);
      if (lane.size > 0) this.turns.push(lane);
      else this.budget.lanes--;
      if (next) return next;
    }
    return undefined;
  }

  /** Drops all that waits, unanswered. */
  clear(): void {
    for (let lane = this.turns.take(); lane; lane = this.turns.take()) {
      this.budget.lanes--;
      this.budget.messages -= lane.items.size;
      this.budget.bytes -= lane.bytes;
    }
    this.lanes.clear();
    this.ahead = 0;
  }

  /** Set while the lane turns requests away, and for a little longer. */
  overloadOf(key: string): { refused: number; forMs: number } | undefined {
    const { refusals } = this.lanes.get(key) ?? {};
    const now = this.clock.now();
    if (!refusals || now - refusals.lastAt > REPORTED_MS) return undefined;
    return { refused: refusals.count, forMs: now - refusals.since };
  }

  private takeInTime(lane: Lane): Work | undefined {
    const now = this.clock.now();
    // A burst that nothing follows is served to its end.
    const isRefusing = now - (lane.refusals?.lastAt ?? -Infinity) < SHEDDING_MS;
    for (let item = lane.items.take(); item; item = lane.items.take()) {
      const { bytes, work, turnAway } = item.job;
      lane.bytes -= bytes;
      this.budget.bytes -= bytes;
      this.budget.messages--;
      const waitedMs = Math.max(1, this.ownTime(now) - item.joinedAt);
      if (turnAway && isRefusing && waitedMs > BURST_MS) {
        lane.noteRefusal(now);
        turnAway();
        continue;
      }
      if (lane.slice.number !== this.slices) lane.slice = { number: this.slices, servedBefore: lane.served };
      const inDelay = ((++lane.served - item.servedBefore) * DELAY_MS) / waitedMs;
      // Where slices are far apart even a short lane waits long, and a shorter one would leave them idle.
      lane.room = Math.max(ROOM_MIN, inDelay, SLICES_HELD * (lane.served - lane.slice.servedBefore));
      if (waitedMs > BURST_MS && lane.items.size >= BURST_MIN) lane.shedsUntil = now + SHEDDING_MS;
      return work;
    }
    return undefined;
  }

  /** Time in which work could be done. */
  private ownTime(now = this.clock.now()): number {
    return this.servedMs + Math.min(now - this.sliceAt, PAUSE_MS_MAX);
  }

  private laneOf(key: string): Lane {
    let lane = this.lanes.get(key);
    if (!lane) this.lanes.set(key, (lane = new Lane()));
    return lane;
  }

  private join(key: string, bytes: number): Lane {
    const lane = this.laneOf(key);
    if (lane.size === 0) {
      this.turns.push(lane);
      this.budget.lanes++;
    }
    lane.bytes += bytes;
    this.budget.bytes += bytes;
    return lane;
  }
}
