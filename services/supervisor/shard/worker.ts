import type { ServerRecord } from "../../../actors/game-server/states.js";
import { NO_SET } from "../../../actors/pool/inventory/pool-inventory.js";
import { shardOf, type Address, type PendingKind } from "../../../protocol/addresses.js";
import { encode, type ReplyRoute } from "../../../protocol/codec.js";
import { MESSAGE_VERSION, type Envelope, type Message } from "../../../protocol/messages/index.js";
import type { RecordOf } from "../../../protocol/records/index.js";
import { hostTopics, subjects } from "../../../protocol/subjects.js";
import { Queue } from "../../lib/bus/index.js";
import type { Committer, Outgoing } from "../commit/committer.js";
import type { Shipper } from "../history/shipper.js";
import type { HostLinks } from "../hosts/links.js";
import { poolNameOf, type ShardState } from "../runtime/env.js";
import { TurnRunner, type RecordChange, type TurnResult } from "../runtime/runner.js";
import type { PoolIndex } from "../runtime/store.js";
import { addressOf, type Delivery, type FollowUp } from "../runtime/turn.js";
import type { Intake } from "./intake.js";
import type { Loading } from "./loading.js";
import type { ReviewPace } from "./review-pace.js";
import { laneOf, type Scheduler } from "./scheduler.js";
import { Timers } from "./timers.js";

/** Also without a change, since a turn that was undone changes no record. */
const REVIEW_IDLE_MS = 10_000;
const DEADLINE_RETRY_MS = 1000;

export interface WorkerParts extends ShardState {
  hosts: HostLinks;
  committer: Committer;
  scheduler: Scheduler;
  intake: Intake;
  loading: Loading;
  pace: ReviewPace;
  shippers: Record<PendingKind, Shipper>;
}

const fromShard = (to: Address, message: Message): Delivery => ({ to, from: "shard", message });

/** Has turns run, and passes their results on: to the open batch, the hosts' links, the timers and the queues. */
export class Worker {
  readonly runner: TurnRunner;
  private readonly timers = new Timers();
  /** Turns that come before any further message from outside. */
  private readonly urgent = new Queue<Delivery>();

  constructor(private readonly parts: WorkerParts) {
    this.runner = new TurnRunner(parts);
  }

  get nextDueAt(): number {
    return this.timers.nextAt;
  }

  /** Several deliveries make one turn. */
  run(deliveries: Delivery[], arrivedAt?: number): void {
    this.passOn(this.runner.run(deliveries, arrivedAt));
    this.runUrgent();
  }

  answer(route: ReplyRoute | undefined, body: unknown): void {
    this.passOn(this.runner.answer(route, body));
  }

  /** Sends a message of the shard's own. */
  send(from: Address, to: Address, message: Message): void {
    const followUps: FollowUp[] = [{ from, effect: { type: "send", to, message } }];
    this.passOn({ ...this.runner.answer(undefined, undefined), followUps });
  }

  /** Takes in a change of a record, or a record that has been loaded. */
  noteChange({ key, before, after }: RecordChange, isLoading = false): void {
    const { store, hosts, intake, ports } = this.parts;
    const record = after ?? before;
    if (!record) return;
    if (record.kind === "PendingMatch" || record.kind === "PendingAudit")
      return after && this.parts.shippers[record.kind].note(key);
    this.timers.setDeadline(key, after);
    if (record.kind !== "GameServer") this.timers.setResend(key, after, ports.clock.now());
    const poolName = record.kind === "Waiter" ? record.pool : poolNameOf(record);
    if (poolName === undefined) return;
    const pool = store.poolOf(record.namespace, poolName);
    if (record.kind === "GameServer") {
      hosts.serverChanged(before as ServerRecord | undefined, after as ServerRecord | undefined, isLoading);
      this.serverChanged(isLoading ? undefined : (after as ServerRecord | undefined), pool);
    } else if (record.kind === "GameServerSet" && before && after) {
      this.setChanged(before as typeof record, record, pool);
    } else if (record.kind !== "Pool" || !before || !after) {
      if (record.kind === "Pool") intake.setPool(pool.address, after !== undefined);
      this.timers.reviewAt(pool.key, 0);
    }
  }

  /** A host has become usable or silent, or has begun or ended a drain. */
  hostChanged(): void {
    for (const pool of this.parts.store.pools.values()) {
      this.timers.reviewAt(pool.key, 0);
      this.serveWaiting(pool);
    }
    this.runUrgent();
  }

  resendNow(): void {
    this.timers.resendNow(this.parts.ports.clock.now());
    this.parts.scheduler.wake();
  }

  queueWhatIsDue(now: number): void {
    const { store, scheduler } = this.parts;
    for (let due = this.timers.takeDue(now); due; due = this.timers.takeDue(now)) {
      const { key, what } = due;
      // A review, or a server's deadline, must see the reports that came before it.
      const followsReports = what === "review" || store.entries.get(key)?.record.kind === "GameServer";
      scheduler[followsReports ? "later" : "onTime"](() => this[what](key));
    }
  }

  private runUrgent(): void {
    for (let next = this.urgent.take(); next; next = this.urgent.take()) this.passOn(this.runner.run([next]));
  }

  private passOn(result: TurnResult): void {
    // First, since a batch that closes takes with it what is owed to hosts.
    for (const change of result.changes) {
      this.noteChange(change);
      const endWaits = this.parts.loading.afterCommitOf(change);
      if (endWaits) result.outbox.push(endWaits);
    }
    for (const followUp of result.followUps) this.carryOut(followUp, result.outbox);
    this.parts.committer.add(result);
  }

  private carryOut({ from, effect }: FollowUp, outbox: Outgoing[]): void {
    const { store, hosts, scheduler, ports, shard } = this.parts;
    const { shardCount } = ports.journal;
    const post = (delivery: Delivery): void =>
      scheduler.soon(laneOf(delivery.to, delivery.message), { bytes: 0, work: () => this.run([delivery]) });
    const pool = (): PoolIndex => store.poolOf(from.namespace, poolNameOf(from));
    if (effect.type === "review") return this.timers.reviewAt(pool().key, effect.at);
    if (effect.type === "avoidHost") return pool().inventory.avoided.note(effect.owner, effect.host, effect.avoidance);
    if (effect.type === "holdGrant")
      return void outbox.push(() => this.parts.loading.hold(effect.pool, effect.grant, effect.route));
    if (effect.type === "configureHost") return hosts.configure(effect);
    if (effect.type === "errand")
      return void outbox.push(() => ports.bus.publish(subjects.poolErrands, encode(effect.errand)));
    if (effect.type === "answerClaim") {
      const subject = subjects.toHost(effect.host, hostTopics.verdict);
      return void outbox.push(() => ports.bus.publish(subject, encode(effect.verdict)));
    }
    if (effect.type === "askCluster")
      return void outbox.push(() => ports.bus.publish(subjects.askCluster, encode(effect.question)));
    if (effect.type === "call") {
      const { request } = effect;
      const call = async (): Promise<void> =>
        post({
          to: from,
          from: "http",
          message: { type: "http.answered", id: request.id, result: await ports.call(request) },
        });
      return void outbox.push(() => void call());
    }
    const { to, message, timing } = effect;
    const delivery = { to, from, message };
    if (timing === "next") this.urgent.push(delivery);
    else if (timing === "later") scheduler.later(() => this.run([delivery]));
    else if (to.kind !== "Shard" && shardOf(to, shardCount) === shard) post(delivery);
    else {
      outbox.push(({ sequence: sentIn }) => {
        const envelope: Envelope = { v: MESSAGE_VERSION, to: addressOf(to), from, message, sentIn };
        ports.bus.publish(subjects.actor(to, shardCount), encode(envelope));
      });
    }
  }

  private serverChanged(after: ServerRecord | undefined, pool: PoolIndex): void {
    const { pace, ports } = this.parts;
    const set = after?.state === "Allocated" ? pool.inventory.sets.get(after.data.set ?? NO_SET) : undefined;
    // A set that has run out cannot wait: its autoscaler must hear of it.
    const canWait = set !== undefined && set.groups.ready.size > 0;
    this.timers.reviewAt(pool.key, 0, canWait ? pace.pauseFor(pool.key, ports.clock.now()) : undefined);
    if (after?.state === "Ready" || after?.state === "Allocated") this.serveWaiting(pool);
  }

  private setChanged(
    { data: was }: RecordOf<"GameServerSet">,
    { name, data: is }: RecordOf<"GameServerSet">,
    pool: PoolIndex,
  ): void {
    const isRerouted = was.routing !== is.routing;
    if (isRerouted || was.spec !== is.spec || was.meta !== is.meta || was.waiting !== is.waiting)
      this.timers.reviewAt(pool.key, 0);
    if (!isRerouted) return;
    this.serveWaiting(pool);
    for (const server of pool.inventory.sets.get(name)?.all() ?? []) this.parts.hosts.resend(server);
  }

  /** Ahead of new requests, which must not jump the queue. */
  private serveWaiting({ address, inventory }: PoolIndex): void {
    if (inventory.waiting.size > 0) this.urgent.push(fromShard(address, { type: "pool.serve" }));
  }

  private review(key: string): void {
    const { store, ports } = this.parts;
    const pool = store.entries.get(key)?.record;
    const now = ports.clock.now();
    this.timers.noteReview(key, pool && now);
    if (!pool) return;
    const index = store.poolOf(pool.namespace, pool.name);
    index.inventory.avoided.expire(now);
    this.serveWaiting(index);
    // First, since a grant between the review and its sets' turns would leave their sizes stale.
    this.runUrgent();
    this.run([fromShard(pool, { type: "pool.review" })]);
    if (!index.inventory.isEmpty) this.timers.reviewAt(key, now + REVIEW_IDLE_MS);
  }

  private deadline(key: string): void {
    const { store, hosts, ports } = this.parts;
    const record = store.entries.get(key)?.record;
    const now = ports.clock.now();
    if (this.timers.setDeadline(key, record) > now || !record) return;
    // A host that is out of touch may hold calls that came in time, so nothing of its servers is overdue yet.
    const host = record.kind === "GameServer" ? record.data.host : undefined;
    const availability = host === undefined ? "usable" : hosts.availability(host);
    if (availability !== "silent" && availability !== "unsynced") this.run([fromShard(record, { type: "deadline" })]);
    const after = store.entries.get(key)?.record;
    this.timers.setDeadline(key, after, now + (after === record ? DEADLINE_RETRY_MS : 1));
  }

  private resend(key: string): void {
    const record = this.parts.store.entries.get(key)?.record;
    if (this.timers.setResend(key, record, this.parts.ports.clock.now(), true) && record)
      this.run([fromShard(record, { type: "resend" })]);
  }
}
