import { Events as NatsEvents, type NatsConnection } from "nats";
import type { Address } from "../../../protocol/addresses.js";
import { backOffMs } from "../../../protocol/back-off.js";
import { messageOf, StadionError } from "../../../protocol/errors.js";
import type { MemberHeartbeat } from "../../../protocol/messages/index.js";
import { type KeptKind, decodeBatch, type RecordOf } from "../../../protocol/records/index.js";
import { subjects } from "../../../protocol/subjects.js";
import type { Cancel } from "../../lib/bus/index.js";
import {
  findOldestNeeded,
  readStream,
  requireEra,
  type JournalGuards,
  type JournalInfo,
  type StreamMessage,
} from "../../lib/journal/index.js";
import type { Logger } from "../../lib/log/index.js";
import type { EventRow } from "./events.js";
import { Markers } from "./markers.js";
import { followMembers } from "./members.js";
import { Store, type ChangeListener } from "./store.js";
import { rowKey, scan, type SetRecord } from "./table.js";

export interface ModelListener {
  /** Called for each change as it is read, so it must be quick. Not called while loading. */
  changed: ChangeListener;
  /** The model has been loaded, for the first time or after a gap: derive everything again. */
  reset(): void;
}

interface Waiter {
  sequence: number;
  resolve(): void;
  reject(error: Error): void;
}

const CATCH_UP_MS_MAX = 20_000;
const LOAD_BACK_OFF = { firstMs: 250, maxMs: 1000 };
const LACKS_WRITES = "the copy of the journal that this gateway has read lacks acknowledged writes";
const RETRY_MS = 500;
const SORT_EVERY_MS = 100;
export const WAITING_READS_MAX = 10_000;

/** The cluster's records, as far as this gateway has read the journal. */
export class ReadModel {
  /** After a gap, it stays as it was until its successor has loaded. */
  store: Store;
  members: MemberHeartbeat[] = [];
  private reading: Store;
  /** The marker that a load must reach. */
  private loadTarget = Infinity;
  private loadMustReach: number[] = [];
  private stopReading: Cancel = () => {};
  private readonly stopMembers: Cancel;
  private failure: StadionError | undefined;
  private connected = true;
  private waitingReads = 0;
  private sorting: NodeJS.Timeout | undefined;
  private readonly markers: Markers;
  private readonly waiters = new Set<Waiter>();
  private readonly listeners = new Set<ModelListener>();

  constructor(
    private readonly nats: NatsConnection,
    private readonly journal: Pick<JournalInfo, "shardCount" | "era">,
    private readonly log: Logger,
    private readonly guards: Partial<JournalGuards> = {},
  ) {
    this.markers = new Markers(nats, journal.era, () => guards.health?.shortage()?.level === "full");
    this.store = this.newStore();
    this.reading = this.store;
    this.load();
    this.stopMembers = followMembers(nats, log, (members) => {
      this.members = members;
      this.store.shards.applyMembers(members, this.store.version);
    });
    void this.followConnection();
  }

  isReady(): boolean {
    return !this.reading.isLoading && !this.failure;
  }

  isConnected(): boolean {
    return this.connected && !this.nats.isClosed();
  }

  get<Kind extends KeptKind>(kind: Kind, namespace: string, name: string): RecordOf<Kind> | undefined {
    return this.store.table(kind).get(namespace, name);
  }

  /** A snapshot, by namespace and name. */
  list<Kind extends KeptKind>(kind: Kind, namespace?: string): Iterable<RecordOf<Kind>> {
    return scan(this.store.table(kind).rows.clone(), namespace ? rowKey(namespace, "") : "");
  }

  setOf({ namespace, data }: RecordOf<"GameServer">): SetRecord | undefined {
    return data.set === undefined ? undefined : this.get("GameServerSet", namespace, data.set);
  }

  /** Oldest first. They outlive their object. */
  eventsAbout(address: Address): readonly EventRow[] {
    return this.store.events.about(address);
  }

  subscribe(listener: ModelListener): Cancel {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** Resolves once the model holds every write acknowledged before this call. Rejects with a `StadionError`. */
  async sync(): Promise<void> {
    if (this.waitingReads >= WAITING_READS_MAX) throw new StadionError("Busy", "too many reads are waiting: try again");
    this.waitingReads++;
    try {
      const acknowledged = this.acknowledged();
      await this.reach(await this.markers.next());
      if (this.store.shards.endBefore(acknowledged)) {
        if (this.isReady()) this.readAgain(LACKS_WRITES, RETRY_MS);
        throw new StadionError("Unavailable", `${LACKS_WRITES}: try again, and see the servers' logs`);
      }
    } finally {
      this.waitingReads--;
    }
  }

  /** Resolves once the model is loaded, and has read the journal up to a sequence. */
  reach(sequence: number): Promise<void> {
    if (this.failure) return Promise.reject(this.failure);
    if (this.isReady() && this.store.position >= sequence) return Promise.resolve();
    return new Promise((resolve, reject) => {
      const then = (settle: () => void): void => {
        clearTimeout(timer);
        this.waiters.delete(waiter);
        settle();
      };
      const waiter: Waiter = { sequence, resolve: () => then(resolve), reject: (error) => then(() => reject(error)) };
      const timer = setTimeout(() => waiter.reject(this.behind()), CATCH_UP_MS_MAX);
      this.waiters.add(waiter);
    });
  }

  stop(): void {
    this.stopMembers();
    this.fail(new StadionError("Unavailable", "the gateway is stopping: try another"));
  }

  private behind(): StadionError {
    const shards = this.reading.position >= this.loadTarget ? this.reading.shards.incomplete() : [];
    const message =
      shards.length > 0
        ? `the journal lacks batches that shards ${shards.join(", ")} still need: restore it from a backup`
        : "this gateway is behind the journal: try again, or try another";
    return new StadionError("Unavailable", message);
  }

  private newStore(): Store {
    return new Store(this.journal, (kind, before, after) => {
      for (const listener of this.listeners) {
        try {
          listener.changed(kind, before, after);
        } catch (error) {
          this.log.error({ err: error, kind }, "a listener of the read model failed");
        }
      }
    });
  }

  /** By shard. A damaged replica's copy can end before these and show no gap. */
  private acknowledged(): number[] {
    const progress = this.guards.witness?.progress;
    return progress?.era === this.journal.era ? progress.sequences : [];
  }

  /** NATS picks a replica for each reading. */
  private readAgain(why: string, afterMs = 0): void {
    this.log.warn(`${why}: reading it again`);
    this.stopReading();
    this.reading.close();
    [this.reading, this.loadTarget] = [this.newStore(), Infinity];
    if (afterMs === 0) return this.load();
    const timer = setTimeout(() => this.load(), afterMs).unref();
    this.stopReading = () => clearTimeout(timer);
  }

  private load(): void {
    [this.loadTarget, this.loadMustReach] = [Infinity, this.acknowledged()];
    const store = this.reading;
    this.stopReading = () => {};
    void findOldestNeeded(this.nats, this.journal).then((oldest) => {
      if (!this.failure && store === this.reading) this.follow(oldest);
    });
  }

  /** What no shard needs any more is passed over. It may be most of the journal, and purges run through it meanwhile. */
  private follow(oldestNeeded: Map<string, number>): void {
    this.stopReading = readStream(this.nats, { subject: subjects.journal, from: 1 }, (message) => {
      try {
        if (message.sequence >= (oldestNeeded.get(message.subject) ?? 0)) this.read(message);
      } catch (error) {
        this.log.error({ err: error, sequence: message.sequence }, "cannot read the journal");
        this.fail(new StadionError("Unavailable", `this gateway cannot read the journal: ${messageOf(error)}`));
      }
    });
    this.findLoadTarget(this.reading);
  }

  private findLoadTarget(store: Store, attempt = 0): void {
    if (this.failure || this.nats.isClosed() || store !== this.reading) return;
    // A journal that a restore has put in its place may be only half written.
    const marked = this.markers.next().then((sequence) => requireEra(this.nats, this.journal.era).then(() => sequence));
    marked.then(
      (sequence) => {
        if (this.failure || store !== this.reading) return;
        this.loadTarget = sequence;
        this.release();
      },
      () => setTimeout(() => this.findLoadTarget(store, attempt + 1), backOffMs(LOAD_BACK_OFF, attempt)).unref(),
    );
  }

  private read({ subject, sequence, data }: StreamMessage): void {
    const rows = this.reading.isLoading ? "all" : "forGateways";
    if (subject !== subjects.journalMarker && !this.reading.apply(decodeBatch(data, sequence, rows))) {
      // What was missed may have held removals, so nothing read before can be trusted.
      return this.readAgain("the journal was purged past this gateway");
    }
    this.reading.position = sequence;
    this.sortSoon();
    this.release();
  }

  private sortSoon(): void {
    this.sorting ??= setTimeout(() => {
      this.sorting = undefined;
      if (this.reading.sortAhead()) this.sortSoon();
    }, SORT_EVERY_MS).unref();
  }

  private release(): void {
    const { reading } = this;
    if (reading.isLoading) {
      if (reading.position < this.loadTarget || reading.shards.incomplete().length > 0) return;
      if (reading.shards.endBefore(this.loadMustReach)) return this.readAgain(LACKS_WRITES, RETRY_MS);
      reading.shards.applyMembers(this.members, reading.version);
      reading.finishLoading();
      this.store = reading;
      for (const listener of this.listeners) listener.reset();
    }
    for (const waiter of this.waiters) if (waiter.sequence <= reading.position) waiter.resolve();
  }

  private fail(failure: StadionError): void {
    this.failure = failure;
    this.stopReading();
    clearTimeout(this.sorting);
    this.store.close();
    for (const waiter of this.waiters) waiter.reject(failure);
  }

  private async followConnection(): Promise<void> {
    for await (const { type } of this.nats.status()) {
      if (this.failure) return;
      if (type === NatsEvents.Disconnect || type === NatsEvents.Reconnect)
        this.connected = type === NatsEvents.Reconnect;
    }
  }
}
