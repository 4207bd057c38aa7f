import type { HostDirectory, KnownHost } from "../../../actors/host/directory.js";
import { keyOf, shardAddress, shardOf, type Address } from "../../../protocol/addresses.js";
import { encode } from "../../../protocol/codec.js";
import { failure } from "../../../protocol/errors.js";
import { MESSAGE_VERSION, type Envelope, type Inspection } from "../../../protocol/messages/index.js";
import type { StoredRecord } from "../../../protocol/records/index.js";
import { subjects } from "../../../protocol/subjects.js";
import { pause } from "../../lib/bus/index.js";
import { HostLinks } from "../hosts/links.js";
import { HostListener } from "../hosts/listener.js";
import type { SupervisorPorts, SupervisorSettings } from "../ports.js";
import { Committer } from "../commit/committer.js";
import { Intake } from "./intake.js";
import type { Ledger } from "../commit/ledger.js";
import { Purger } from "../commit/purger.js";
import type { ReviewPace } from "./review-pace.js";
import { TurnRunner } from "../runtime/runner.js";
import { Scheduler, type Load } from "./scheduler.js";
import { Store } from "../runtime/store.js";
import type { Delivery } from "../runtime/turn.js";
import { Upkeep } from "./upkeep.js";
import type { Writer } from "../commit/writer.js";
import { notFound } from "../runtime/writes.js";

/** What the shards of one supervisor share. */
export interface ShardSurroundings {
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

const RECORDS_PER_SLICE = 2000;
/** Past this, reports are dropped, and their hosts send them again. */
const BACKGROUND_MAX = 200_000;

/** One supervisor's tenure of one shard: it puts the parts together, and all of them end with it. */
export class RunningShard {
  readonly store: Store;
  private readonly links: HostLinks;
  private readonly listener: HostListener;
  private readonly committer: Committer;
  private readonly runner: TurnRunner;
  private readonly upkeep: Upkeep;
  private readonly scheduler: Scheduler;
  private readonly intake: Intake;
  private readonly purger: Purger;
  private isLoading = true;

  constructor(
    private readonly shard: number,
    private readonly ledger: Ledger,
    writer: Writer,
    private readonly owner: ShardOwner,
    private readonly around: ShardSurroundings,
  ) {
    const { ports, settings, directory, load, pace } = around;
    const later = (work: () => void): void => this.scheduler.later(work);
    const store = (this.store = new Store({
      serverChanged: (before, after, home) => {
        this.links.serverChanged(before, after, this.isLoading);
        this.upkeep.serverChanged(this.isLoading ? undefined : after, home);
      },
      setChanged: (before, after, home) => this.upkeep.setChanged(before, after, home),
      waiterChanged: (home) => this.upkeep.reviewAt(home, 0),
      poolCameOrWent: (home, exists) => {
        this.intake.setPool(home.address, exists);
        this.upkeep.reviewAt(home, 0);
      },
    }));
    const links = (this.links = new HostLinks(shard, store, directory, ports));
    this.purger = new Purger(shard, ports, settings.purgeAfterMs);
    const committer = (this.committer = new Committer({
      ledger,
      writer,
      clock: ports.clock,
      hosts: links,
      committed: (oldest) => {
        this.purger.oldestNeeded = oldest;
        if (this.runner.taps.isWatched) this.runner.taps.publish(ports.bus, ports.clock.now());
        this.scheduler.resume();
      },
      failed: (error) => owner.lost(error),
    }));
    const runner = (this.runner = new TurnRunner({
      shard,
      store,
      hosts: links,
      ports,
      settings,
      committer,
      lastSequence: () => writer.sequence,
      canRemember: () =>
        store.answers < settings.rememberedMax && ledger.usageOf("Answer").bytes < settings.rememberedBytesMax,
      canHold: (kind) => {
        const tickets = ledger.usageOf("Ticket");
        const bytes = tickets.bytes + ledger.usageOf("Route").bytes + ledger.usageOf("Waiter").bytes;
        return bytes < settings.unansweredBytesMax && (kind === "Waiter" || tickets.records < settings.ticketsMax);
      },
      reviewAt: (home, time) => this.upkeep.reviewAt(home, time),
      post: (delivery) => this.scheduler.soon(() => this.deliver(delivery), 0),
      postLater: (delivery) => later(() => runner.run([delivery])),
    }));
    const upkeep = (this.upkeep = new Upkeep({ store, links, runner, pace, now: () => ports.clock.now(), later }));
    this.scheduler = new Scheduler({
      clock: ports.clock,
      committer,
      upkeep,
      load,
      failed: (error) => owner.lost(error),
    });
    this.listener = new HostListener({
      shard,
      store,
      links,
      ports,
      later,
      run: (deliveries) => runner.run(deliveries),
      synced: () => upkeep.hostChanged(),
    });
    this.intake = new Intake({
      shard,
      ports,
      busyBecause: (isNewRequest) => {
        if (writer.stalledBy) return `the journal takes no writes (${writer.stalledBy}): check NATS and its disks`;
        if (this.scheduler.isStopped) return "the shard is moving to another supervisor; retry";
        return load.isOver(isNewRequest, ports.clock.now())
          ? "the supervisor has more requests than it can queue; retry shortly"
          : undefined;
      },
      queue: (work, bytes) => this.scheduler.soon(work, bytes),
      deliver: (delivery, arrivedAt) => this.deliver(delivery, arrivedAt),
      refuse: (route, refusal) => runner.reply(route, refusal),
      receiveReports: (host, batch) => {
        if (!this.scheduler.isStopped) this.listener.receive(host, batch, this.scheduler.backlog < BACKGROUND_MAX);
      },
    });
  }

  /** Indexes the ledger's records, yielding now and then so that heartbeats go on. */
  async load(): Promise<void> {
    const { clock } = this.around.ports;
    const records = [...this.ledger.records()];
    const isSet = (record: StoredRecord): boolean => record.kind === "GameServerSet";
    let indexed = 0;
    // A server is indexed by what its set says.
    for (const record of [...records.filter(isSet), ...records.filter((other) => !isSet(other))]) {
      const entry = this.store.replace(keyOf(record), record);
      if (entry && record.state !== "") entry.isRestored = true;
      this.around.directory.recall(record);
      if (++indexed % RECORDS_PER_SLICE === 0) await pause(clock, 0);
    }
    this.store.expireAnswers(clock.now(), (key) => this.ledger.remove(key));
  }

  serve(): void {
    const { store, scheduler, runner } = this;
    this.isLoading = false;
    const restore = (record: StoredRecord): void => {
      if (store.entries.get(keyOf(record))?.isRestored)
        runner.run([{ to: record, from: "shard", message: { type: "restored" } }]);
    };
    for (const { record, isRestored } of store.entries.values()) {
      if (!isRestored) continue;
      // A server's actor starts at its first message anyway, so starting all of them need not hold anything up.
      if (record.kind === "GameServer") scheduler.whenIdle(() => restore(record));
      else scheduler.later(() => restore(record));
    }
    for (const host of this.around.directory.all()) this.observeHost(host, true);
    this.intake.open([...store.homes.values()].flatMap(({ key, address }) => (store.entries.has(key) ? address : [])));
    scheduler.start();
  }

  /** Takes no more messages, and resolves once those that it has taken are answered. */
  async finish(): Promise<void> {
    const { clock } = this.around.ports;
    this.intake.close();
    await this.around.ports.bus.flush?.();
    this.scheduler.dropBackground();
    while (!this.scheduler.isStopped && !(this.scheduler.hasNoRequests && this.committer.isIdle)) await pause(clock, 1);
  }

  stop(): void {
    this.scheduler.stop();
    this.committer.stop();
    this.intake.close();
  }

  /** Appends, to learn whether the shard is still ours. */
  probe(): void {
    this.committer.force();
    this.scheduler.wake();
  }

  observeHost(host: KnownHost, isNews: boolean): void {
    if (this.isLoading) return;
    const availability = this.links.availability(host.name);
    this.links.observe(host);
    if (this.links.availability(host.name) !== availability) this.scheduler.later(() => this.upkeep.hostChanged());
    if (isNews) this.tellHostActor(host);
    if (this.links.hasCommands()) this.scheduler.wake();
  }

  /** About once a second. */
  tick(): void {
    if (this.isLoading) return;
    const { ports, directory } = this.around;
    const now = ports.clock.now();
    this.links.tick(now);
    this.listener.judgeSilence();
    for (const host of directory.all()) this.tellHostActor(host);
    this.store.expireAnswers(now, (key) => this.ledger.remove(key));
    this.store.dropEmptyHomes();
    this.runner.taps.publish(ports.bus, now);
    this.purger.tick(now);
    if (this.ledger.needsCompaction) this.committer.force();
    this.scheduler.wake();
  }

  private tellHostActor(host: KnownHost): void {
    const to: Address = { kind: "Host", namespace: "", name: host.name };
    if (shardOf(to, this.around.ports.journal.shardCount) !== this.shard || this.scheduler.backlog > BACKGROUND_MAX)
      return;
    this.scheduler.later(() => {
      const { liveness, inDoubt, heartbeat } = host;
      if (liveness === "Ready" && !heartbeat) return;
      this.runner.run([
        { to, from: `host/${host.name}`, message: { type: "host.observed", liveness, inDoubt, heartbeat } },
      ]);
    });
  }

  private deliver(delivery: Delivery, arrivedAt?: number): void {
    const { to, from, message, reply } = delivery;
    const { runner } = this;
    if (message.type === "pool.allocate" && arrivedAt !== undefined) this.around.load.calledAt = arrivedAt;
    if (message.type === "actor.inspect") {
      runner.reply(reply, (to.kind === "Shard" ? this.owner.inspect() : runner.inspect(to)) ?? notFound(to));
    } else if (message.type === "actor.tap") {
      const isOpen = runner.taps.open(to, message, this.around.ports.clock.now());
      runner.reply(reply, isOpen ? {} : failure("Busy", "too many are watching this shard's actors; close some"));
    } else if (message.type === "shard.forgetHost" && typeof from !== "string") {
      this.listener.forgetHost(message.host, () => runner.speak(() => this.confirmForgotten(from)));
    } else runner.run([delivery], arrivedAt);
  }

  private confirmForgotten(to: Address): void {
    const { bus, journal } = this.around.ports;
    const envelope: Envelope = {
      v: MESSAGE_VERSION,
      to,
      from: shardAddress(this.shard),
      message: { type: "host.forgotten", shard: this.shard },
    };
    bus.publish(subjects.actor(to, journal.shardCount), encode(envelope));
  }
}
