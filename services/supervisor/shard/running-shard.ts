import type { HostDirectory, KnownHost } from "../../../actors/host/directory.js";
import { keyOf, shardAddress, shardOf, type Address, type PendingKind } from "../../../protocol/addresses.js";
import { failure } from "../../../protocol/errors.js";
import type { HostHeartbeat, Inspection, Message } from "../../../protocol/messages/index.js";
import { BATCH_BYTES_MAX, type StoredRecord } from "../../../protocol/records/index.js";
import { pause } from "../../lib/bus/index.js";
import { Shipper } from "../history/shipper.js";
import { HostLinks } from "../hosts/links.js";
import { HostListener } from "../hosts/listener.js";
import type { SupervisorPorts, SupervisorSettings } from "../ports.js";
import { Committer } from "../commit/committer.js";
import { Intake, OVERLOADED } from "./intake.js";
import type { Ledger } from "../commit/ledger.js";
import type { Load } from "./load.js";
import { Loading } from "./loading.js";
import { Purger } from "../commit/purger.js";
import type { ReviewPace } from "./review-pace.js";
import { laneOfPool, Scheduler, type LaneName } from "./scheduler.js";
import { Store } from "../runtime/store.js";
import type { Delivery } from "../runtime/turn.js";
import { Worker } from "./worker.js";
import type { Writer } from "../commit/writer.js";
import { notFound } from "../runtime/writes.js";

/** What the shards of one supervisor share. */
export interface SharedByShards {
  ports: SupervisorPorts;
  settings: SupervisorSettings;
  directory: HostDirectory;
  load: Load;
  pace: ReviewPace;
}

export interface ShardOwner {
  lost(error: unknown): void;
  inspect(): Inspection;
}

const SMALL_REWRITES_BYTES = 8192;
const SHRINKING_BYTES = 32 * 1024;
const RECORDS_PER_SLICE = 2000;
/** Past this, reports are dropped, and their hosts send them again. */
const BACKGROUND_MAX = 200_000;

/** One supervisor's ownership of one shard: it puts the parts together, and all of them end with it. */
export class RunningShard {
  readonly store = new Store();
  private readonly links: HostLinks;
  private readonly listener: HostListener;
  private readonly committer: Committer;
  private readonly worker: Worker;
  private readonly scheduler: Scheduler;
  private readonly intake: Intake;
  private readonly loading: Loading;
  private readonly purger: Purger;
  private readonly shippers: Shipper[];
  private isLoading = true;
  private liveBytesBefore = 0;

  constructor(
    private readonly shard: number,
    private readonly ledger: Ledger,
    private readonly writer: Writer,
    private readonly owner: ShardOwner,
    private readonly shared: SharedByShards,
  ) {
    const { ports, settings, directory, load, pace } = shared;
    // An earlier owner may have forgotten any answer.
    ledger.forgottenThrough = writer.sequence;
    const { store } = this;
    const { clock } = ports;
    const failed = (error: unknown): void => owner.lost(error);
    const hosts = (this.links = new HostLinks(shard, store, ledger, directory, ports));
    this.purger = new Purger(shard, ports, settings.purgeAfterMs);
    const committed = (oldest: number): void => this.afterCommit(oldest);
    const rewriteBytesMax = (): number => this.rewriteBytesMax();
    const committer = (this.committer = new Committer({
      ledger,
      writer,
      clock,
      hosts,
      takeAnswers: () => store.answers.takeChanges(clock.now(), ports.newUid),
      rewriteBytesMax,
      committed,
      failed,
    }));
    const scheduler = (this.scheduler = new Scheduler({ clock, committer, load, failed }));
    const loading = (this.loading = new Loading(ledger, ports));
    const intake = (this.intake = new Intake({
      shard,
      ports,
      loadWaits: loading.waits,
      busyBecause: (lane, isNewRequest) => this.busyBecause(lane, isNewRequest),
      queue: (lane, job) => scheduler.soon(lane, job),
      deliver: (delivery, arrivedAt) => this.deliver(delivery, arrivedAt),
      refuse: (route, refusal) => this.worker.answer(route, refusal),
      receiveReports: (host, batch) => {
        if (!this.scheduler.isStopped) this.listener.receive(host, batch, this.scheduler.backlog < BACKGROUND_MAX);
      },
    }));
    const state = { shard, store, ledger, hosts, ports, settings, journal: writer };
    const release = (keys: string[]): void =>
      scheduler.onTime(() =>
        this.worker.run([{ to: shardAddress(shard), from: "shard", message: { type: "history.stored", keys } }]),
      );
    const shippers: Record<PendingKind, Shipper> = {
      PendingMatch: new Shipper("matches", state, release),
      PendingAudit: new Shipper("audit", state, release),
    };
    this.shippers = Object.values(shippers);
    const worker = (this.worker = new Worker({ ...state, committer, scheduler, intake, loading, pace, shippers }));
    this.listener = new HostListener({
      shard,
      store,
      links: hosts,
      ports,
      later: (work) => scheduler.later(work),
      first: ({ namespace, pool }, work) => scheduler.first(laneOfPool(namespace, pool), work),
      run: (deliveries) => worker.run(deliveries),
      synced: () => worker.hostChanged(),
    });
  }

  /** Indexes the ledger's records, yielding now and then so that heartbeats go on. */
  async load(): Promise<void> {
    const { clock } = this.shared.ports;
    const records = [...this.ledger.records()];
    const isSet = (record: StoredRecord): boolean => record.kind === "GameServerSet";
    let indexed = 0;
    // A server is indexed by what its set says.
    for (const record of [...records.filter(isSet), ...records.filter((other) => !isSet(other))]) {
      if (record.kind === "Answer") this.store.answers.load(record);
      else this.index(record);
      if (++indexed % RECORDS_PER_SLICE === 0) await pause(clock, 0);
    }
    this.store.answers.expire(clock.now(), (key) => this.ledger.forget(key));
  }

  private index(record: StoredRecord): void {
    const key = keyOf(record);
    const entry = this.store.replace(key, record);
    this.worker.noteChange({ key, before: undefined, after: record }, true);
    if (entry && record.state !== "") entry.isRestored = true;
    this.shared.directory.recall(record);
  }

  serve(): void {
    const { store, scheduler, worker } = this;
    this.isLoading = false;
    const restore = (record: StoredRecord): void => {
      if (store.entries.get(keyOf(record))?.isRestored)
        worker.run([{ to: record, from: "shard", message: { type: "restored" } }]);
    };
    for (const { record, isRestored } of store.entries.values()) {
      if (!isRestored) continue;
      // A server's actor starts at its first message anyway, so starting all of them need not hold anything up.
      if (record.kind === "GameServer") scheduler.whenIdle(() => restore(record));
      else scheduler.later(() => restore(record));
    }
    for (const host of this.shared.directory.all()) this.observeHost(host, true);
    this.intake.open([...store.pools.values()].flatMap(({ key, address }) => (store.entries.has(key) ? address : [])));
    scheduler.start(worker);
    for (const shipper of this.shippers) shipper.wake();
  }

  /** Takes no more messages, and resolves once those that it has taken are answered. */
  async finish(): Promise<void> {
    const { clock } = this.shared.ports;
    this.intake.close();
    await this.shared.ports.bus.flush?.();
    this.scheduler.dropBackground();
    while (!this.scheduler.isStopped && !(this.scheduler.hasNoRequests && this.committer.isIdle)) await pause(clock, 1);
  }

  stop(): void {
    this.scheduler.stop();
    this.committer.stop();
    this.purger.stop();
    this.loading.waits.interrupt();
    for (const shipper of this.shippers) shipper.stop();
    this.intake.close();
  }

  /** How many of the pool's allocations this owner has answered Busy without reading them. */
  refusedOf({ namespace, name }: Address): number {
    return this.intake.refused.get(laneOfPool(namespace, name)) ?? 0;
  }

  /** Appends, to learn whether the shard is still ours. */
  probe(): void {
    this.committer.force();
    this.scheduler.wake();
  }

  /** Another shard serves again, and has missed what was sent to it while it moved. */
  hearOfMove(): void {
    if (!this.isLoading) this.worker.resendNow();
  }

  observeHost(host: KnownHost, hasChanged: boolean): void {
    if (this.isLoading) return;
    const availability = this.links.availability(host.name);
    this.links.observe(host);
    if (this.links.availability(host.name) !== availability) this.scheduler.later(() => this.worker.hostChanged());
    this.listener.followDrain(this.links.links.get(host.name));
    if (hasChanged) this.tellHostActor(host);
    if (this.links.hasCommands()) this.scheduler.wake();
  }

  hearClaim(name: string, heartbeat: HostHeartbeat): void {
    const to = this.hostActor(name);
    if (!to || this.isLoading) return;
    const message: Message = {
      type: "host.claimed",
      heartbeat,
      incumbent: this.shared.directory.hearClaim(name, heartbeat),
    };
    this.scheduler.later(() => this.worker.run([{ to, from: `host/${name}`, message }]));
  }

  /** About once a second. */
  tick(): void {
    if (this.isLoading) return;
    const { ports, directory } = this.shared;
    const now = ports.clock.now();
    this.links.tick(now);
    this.listener.judgeSilence();
    for (const host of directory.all()) this.tellHostActor(host);
    this.store.answers.expire(this.committer.committedUntil, (key) => this.ledger.forget(key));
    this.store.dropEmptyPools();
    this.worker.runner.taps.publish(ports.bus, now);
    this.purger.tick(now);
    // While much is being deleted, what compaction would write again may be the next to go.
    const isShrinking = this.ledger.liveBytes < this.liveBytesBefore - SHRINKING_BYTES;
    this.liveBytesBefore = this.ledger.liveBytes;
    if (!isShrinking && this.ledger.canCompactWithin(this.rewriteBytesMax())) this.committer.force();
    this.scheduler.wake();
  }

  /** Undefined if it lives in another shard, or this one has no room for what hosts repeat anyway. */
  private hostActor(name: string): Address | undefined {
    const address: Address = { kind: "Host", namespace: "", name };
    const isHere = shardOf(address, this.shared.ports.journal.shardCount) === this.shard;
    return isHere && this.scheduler.backlog <= BACKGROUND_MAX ? address : undefined;
  }

  private busyBecause(lane: LaneName, isNewRequest: boolean): string | undefined {
    const { scheduler, writer } = this;
    // First, since it is asked of every message of a flood.
    if (!writer.stalledBy && !scheduler.isStopped && scheduler.refuses(lane, isNewRequest)) {
      return lane === undefined ? "the supervisor has more requests than it can queue; retry shortly" : OVERLOADED;
    }
    const shortage = this.shared.ports.journal.shortage?.();
    const stalledBy = shortage?.level === "full" ? shortage.message : writer.stalledBy;
    if (stalledBy) return `the journal takes no writes (${stalledBy}): check NATS and its disks`;
    return scheduler.isStopped ? "the shard is moving to another supervisor; retry" : undefined;
  }

  /** Compaction takes room before it frees any, and the last of the room is for deletes. */
  private rewriteBytesMax(): number {
    return this.shared.ports.journal.shortage?.(BATCH_BYTES_MAX)?.level === "full" ? SMALL_REWRITES_BYTES : Infinity;
  }

  private tellHostActor(host: KnownHost): void {
    const to = this.hostActor(host.name);
    if (!to) return;
    this.scheduler.later(() => {
      const { liveness, heartbeat } = host;
      const message: Message | undefined =
        liveness === "Ready"
          ? heartbeat && { type: "host.heard", heartbeat }
          : { type: "host.unheard", ...this.shared.directory.silenceOf(host) };
      if (message) this.worker.run([{ to, from: `host/${host.name}`, message }]);
    });
  }

  private afterCommit(oldest: number): void {
    const { taps } = this.worker.runner;
    const { bus, clock } = this.shared.ports;
    this.purger.oldestNeeded = oldest;
    if (taps.isWatched) taps.publish(bus, clock.now());
    for (const shipper of this.shippers) shipper.wake();
    this.scheduler.resume();
  }

  private inspect(actor: Address): Inspection | undefined {
    const inspection = actor.kind === "Shard" ? this.owner.inspect() : this.worker.runner.inspect(actor);
    if (!inspection || actor.kind !== "Pool") return inspection;
    return { ...inspection, overload: this.scheduler.lanes.overloadOf(laneOfPool(actor.namespace, actor.name)) };
  }

  private deliver(delivery: Delivery, arrivedAt: number): void {
    const { to, from, message, reply } = delivery;
    const { worker, shard } = this;
    if (message.type === "pool.allocate") this.shared.load.noteCall();
    // This may be a late copy of an attempt whose answer is no longer remembered. A ticket that still waits asks again.
    if (message.type === "pool.allocate" && (delivery.sentIn ?? Infinity) < this.ledger.forgottenThrough) return;
    if (message.type === "actor.inspect") {
      worker.answer(reply, this.inspect(to) ?? notFound(to));
    } else if (message.type === "actor.tap") {
      const isOpen = worker.runner.taps.open(to, message, this.shared.ports.clock.now());
      worker.answer(reply, isOpen ? {} : failure("Busy", "too many are watching this shard's actors; close some"));
    } else if (message.type === "shard.forgetHost" && typeof from !== "string") {
      this.listener.forgetHost(message.host, () =>
        worker.send(shardAddress(shard), from, { type: "host.forgotten", shard }),
      );
    } else worker.run([delivery], arrivedAt);
  }
}
