import type { ServerRecord } from "../../../actors/game-server/states.js";
import { NO_SET } from "../../../actors/pool/inventory/pool-inventory.js";
import type { RecordOf } from "../../../protocol/records/index.js";
import type { HostLinks } from "../hosts/links.js";
import { REVIEW_EVERY_MS, type ReviewPace } from "./review-pace.js";
import type { TurnRunner } from "../runtime/runner.js";
import type { PoolHome, Store } from "../runtime/store.js";
import { Timetable } from "../runtime/timetable.js";

/** Also without a change, since a turn that was undone changes no record. */
const REVIEW_IDLE_MS = 10_000;
const DEADLINE_RETRY_MS = 1000;

export interface UpkeepParts {
  store: Store;
  links: HostLinks;
  runner: TurnRunner;
  pace: ReviewPace;
  now(): number;
  later(work: () => void): void;
}

/** Wakes actors that have had no message: pools for their reviews, and any actor at its deadline. */
export class Upkeep {
  private readonly reviews = new Timetable();

  constructor(private readonly parts: UpkeepParts) {}

  get nextAt(): number {
    return Math.min(this.reviews.next, this.parts.store.deadlines.next);
  }

  reviewAt(home: PoolHome, time: number): void {
    if (home.isReviewQueued) return;
    const at = Math.max(time, home.reviewedAt + REVIEW_EVERY_MS);
    if (at < (this.reviews.timeOf(home.key) ?? Infinity)) this.reviews.set(home.key, at);
  }

  serverChanged(after: ServerRecord | undefined, home: PoolHome): void {
    const set = after?.state === "Allocated" ? home.inventory.sets.get(after.data.set ?? NO_SET) : undefined;
    // A set that has run out cannot wait: its autoscaler must hear of it.
    const canWait = set !== undefined && set.groups.ready.size > 0;
    this.reviewAt(home, canWait ? home.reviewedAt + this.parts.pace.pauseFor(home.key, this.parts.now()) : 0);
    if (after?.state === "Ready" || after?.state === "Allocated") this.serveWaiting(home);
  }

  setChanged(
    before: RecordOf<"GameServerSet"> | undefined,
    after: RecordOf<"GameServerSet"> | undefined,
    home: PoolHome,
  ): void {
    const [was, is] = [before?.data, after?.data];
    const isRerouted = was?.routing !== is?.routing;
    if (isRerouted || was?.spec !== is?.spec || was?.meta !== is?.meta || was?.waiting !== is?.waiting)
      this.reviewAt(home, 0);
    if (!before || !after || !isRerouted) return;
    this.serveWaiting(home);
    for (const server of home.inventory.sets.get(after.name)?.all() ?? []) this.parts.links.resend(server);
  }

  /** A host has become usable, or has begun or ended a drain. */
  hostChanged(): void {
    for (const home of this.parts.store.homes.values()) {
      this.reviewAt(home, 0);
      this.serveWaiting(home);
    }
    this.parts.runner.runUrgent();
  }

  /** Ahead of new requests, which must not jump the queue. */
  private serveWaiting(home: PoolHome): void {
    if (home.inventory.waiting.size > 0)
      this.parts.runner.runNext({ to: home.address, from: "shard", message: { type: "pool.serve" } });
  }

  queueWhatIsDue(now: number): void {
    const { store, later } = this.parts;
    for (let key = this.reviews.takeDue(now); key !== undefined; key = this.reviews.takeDue(now)) {
      const home = store.homes.get(key);
      if (!home) continue;
      home.isReviewQueued = true;
      later(() => this.review(home));
    }
    for (let key = store.deadlines.takeDue(now); key !== undefined; key = store.deadlines.takeDue(now)) {
      const due = key;
      later(() => this.meetDeadline(due));
    }
  }

  private review(home: PoolHome): void {
    const { store, runner, now } = this.parts;
    Object.assign(home, { isReviewQueued: false, reviewedAt: now() });
    if (!store.entries.has(home.key)) return;
    this.serveWaiting(home);
    // First, since a grant between the review and its sets' turns would leave their sizes stale.
    runner.runUrgent();
    runner.run([{ to: home.address, from: "shard", message: { type: "pool.review" } }]);
    if (!home.inventory.isEmpty) this.reviewAt(home, now() + REVIEW_IDLE_MS);
  }

  private meetDeadline(key: string): void {
    const { store, links, runner, now } = this.parts;
    const record = store.entries.get(key)?.record;
    store.scheduleDeadline(key, record);
    if (!record || (store.deadlines.timeOf(key) ?? Infinity) > now()) return;
    // A host that is out of touch may hold calls that came in time, so nothing of its servers is overdue yet.
    const host = record.kind === "GameServer" ? record.data.host : undefined;
    const availability = host === undefined ? "usable" : links.availability(host);
    if (availability === "usable" || availability === "draining")
      runner.run([{ to: record, from: "shard", message: { type: "deadline" } }]);
    const after = store.entries.get(key)?.record;
    if (after === record) store.scheduleDeadline(key, after, now() + DEADLINE_RETRY_MS);
    else store.scheduleDeadline(key, after, now() + 1);
  }
}
