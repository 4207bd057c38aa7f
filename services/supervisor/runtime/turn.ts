import type { AnyActor } from "xstate";
import type { PoolInventory } from "../../../actors/pool/inventory/pool-inventory.js";
import type { HostsView, ShardTurn } from "../../../actors/shard-turn.js";
import { keyOf, shardOf, type Address, type RecordKind, type RequestKind } from "../../../protocol/addresses.js";
import { encode, type ReplyRoute } from "../../../protocol/codec.js";
import { isFailure, type Failure } from "../../../protocol/errors.js";
import {
  MESSAGE_VERSION,
  type Envelope,
  type HttpCall,
  type Message,
  type RecordReply,
} from "../../../protocol/messages/index.js";
import {
  versionAt,
  type DataOf,
  type RecordOf,
  type StoredEvent,
  type StoredRecord,
} from "../../../protocol/records/index.js";
import { subjects } from "../../../protocol/subjects.js";
import type { SupervisorPorts, SupervisorSettings } from "../ports.js";
import type { Speech } from "../commit/committer.js";
import type { Step } from "./history.js";
import type { Entry, PoolHome, Store } from "./store.js";

export interface Delivery {
  to: Address;
  from: Address | string;
  message: Message;
  reply?: ReplyRoute;
}

/** What a turn needs of its shard. */
export interface TurnSetting {
  shard: number;
  store: Store;
  hosts: HostsView;
  ports: SupervisorPorts;
  settings: SupervisorSettings;
  lastSequence(): number;
  canRemember(): boolean;
  canHold(kind: "Waiter" | "Ticket"): boolean;
  reviewAt(home: PoolHome, time: number): void;
  /** A message from outside the shard, which did not come over NATS. */
  post(delivery: Delivery): void;
}

export interface Touched {
  before: StoredRecord | undefined;
  entry: Entry | undefined;
}

// Kubernetes' alphabet for generated names: no vowels, so no words.
const SUFFIX_LETTERS = "bcdfghjklmnpqrstvwxz2456789";
const EVENT_MESSAGE_LENGTH_MAX = 1024;
/** Further ones are dropped: a request that earns a thousand warnings must still fit in a turn. */
const EVENTS_MAX = 32;

export const addressOf = ({ kind, namespace, name, pool }: Address): Address => ({ kind, namespace, name, pool });

function poolOf({ kind, name, pool = "" }: Address): string | undefined {
  if (kind === "Pool") return name;
  return kind === "GameServer" || kind === "GameServerSet" ? pool : undefined;
}

/** Gathers what one turn does, so that it can be committed or undone as a whole. */
export class RunningTurn implements ShardTurn {
  readonly touched = new Map<string, Touched>();
  readonly events: StoredEvent[] = [];
  readonly speech: Speech[] = [];
  readonly steps: { key: string; actor: Address; step: Step }[] = [];
  /** Messages that follow: in this turn, in turns ahead of everything else, as if from outside, and in the background. */
  readonly inTurn: Delivery[] = [];
  next: Delivery[] | undefined;
  posted: Delivery[] | undefined;
  later: Delivery[] | undefined;
  /** The keys of the actors that have had `restored` in this turn. */
  restored: string[] | undefined;

  // These belong to the message that is being handled.
  self!: Address;
  private key!: string;
  sender!: Address | string;
  route: ReplyRoute | undefined;
  reason: string | undefined;
  refusal: Failure | undefined;
  deferredTo: ReplyRoute | undefined;
  settled: { route: ReplyRoute; succeeded: boolean }[] | undefined;

  constructor(
    private readonly setting: TurnSetting,
    readonly now: number,
    private readonly arrivedAt: number,
  ) {}

  begin({ to, from, reply }: Delivery, key: string, record: StoredRecord | undefined): void {
    // The record knows its pool better than the sender does.
    this.self = addressOf(record ?? to);
    this.key = key;
    this.sender = from;
    this.route = reply;
    this.reason = this.refusal = this.deferredTo = this.settled = undefined;
  }

  change(key: string, record: StoredRecord | undefined): Entry | undefined {
    const { store } = this.setting;
    if (!this.touched.has(key)) {
      const entry = store.entries.get(key);
      this.touched.set(key, { before: entry?.record, entry });
    }
    return store.replace(key, record);
  }

  get root(): AnyActor {
    return this.setting.store.root;
  }

  get shardCount(): number {
    return this.setting.ports.journal.shardCount;
  }

  get hosts(): HostsView {
    return this.setting.hosts;
  }

  get rememberMs(): number {
    return this.setting.settings.rememberMs;
  }

  get inventory(): PoolInventory {
    return this.setting.store.homeOf(this.self.namespace, poolOf(this.self)).inventory;
  }

  canRemember(): boolean {
    return this.setting.canRemember();
  }

  canHold(kind: "Waiter" | "Ticket"): boolean {
    return this.setting.canHold(kind);
  }

  nextNumber(previous: number): number {
    return Math.max(previous + 1, versionAt(this.setting.lastSequence() + 1, 0));
  }

  newUid(): string {
    return this.setting.ports.newUid();
  }

  newSuffix(): string {
    let suffix = "";
    while (suffix.length < 5) suffix += SUFFIX_LETTERS[Math.floor(this.setting.ports.random() * SUFFIX_LETTERS.length)];
    return suffix;
  }

  read<Kind extends RecordKind>(address: Address<Kind>): RecordOf<Kind> | undefined {
    return this.setting.store.read(address);
  }

  send(to: Address, message: Message): void {
    const from = this.self;
    const pool = poolOf(to);
    if (pool !== undefined && pool === poolOf(from) && to.namespace === from.namespace) {
      this.inTurn.push({ to, from, message });
    } else if (shardOf(to, this.shardCount) === this.setting.shard) {
      (this.posted ??= []).push({ to, from, message });
    } else {
      const envelope: Envelope = { v: MESSAGE_VERSION, to: addressOf(to), from, message };
      this.speech.push(() => this.setting.ports.bus.publish(subjects.actor(to, this.shardCount), encode(envelope)));
    }
  }

  sendNext(to: Address, message: Message): void {
    (this.next ??= []).push({ to, from: this.self, message });
  }

  sendLater(to: Address, message: Message): void {
    (this.later ??= []).push({ to, from: this.self, message });
  }

  reviewAt(time: number): void {
    this.setting.reviewAt(this.setting.store.homeOf(this.self.namespace, poolOf(this.self)), time);
  }

  call(request: HttpCall): void {
    const { self: to, setting } = this;
    this.speech.push(() => {
      void setting.ports.call(request).then((result) => {
        setting.post({ to, from: "http", message: { type: "http.answered", id: request.id, result } });
      });
    });
  }

  put<Kind extends RequestKind>({ kind, namespace, name, pool }: Address<Kind>, data: DataOf[Kind]): void {
    const record = { kind, namespace, name, pool, state: "", data, version: 0, edited: 0, writes: undefined };
    this.change(keyOf(record), record as StoredRecord);
  }

  remove(address: Address<RequestKind>): void {
    this.change(keyOf(address), undefined);
  }

  refuse(failure: Failure): void {
    this.refusal = failure;
    this.reason ??= failure.error.message;
  }

  deferReply(): ReplyRoute | undefined {
    this.deferredTo ??= this.route;
    this.route = undefined;
    return this.deferredTo;
  }

  reply(route: ReplyRoute, body: unknown): void {
    (this.settled ??= []).push({ route, succeeded: !isFailure(body) });
    this.speech.push(() => this.publish(route, body));
  }

  answer(route: ReplyRoute, body: unknown, packed?: Uint8Array): void {
    const { self, arrivedAt } = this;
    const { observer, clock } = this.setting.ports;
    this.speech.push(() => {
      if (packed && route.encoding === "msgpack") this.setting.ports.bus.publish(route.subject, packed);
      else this.publish(route, body);
      observer?.answered?.(
        { kind: "Pool", namespace: self.namespace, name: poolOf(self) ?? "" },
        body,
        clock.now() - arrivedAt,
      );
    });
  }

  replyWithRecord(route: ReplyRoute): void {
    const { key } = this;
    const { store } = this.setting;
    const known = store.entries.get(key)?.record ?? this.touched.get(key)?.before;
    (this.settled ??= []).push({ route, succeeded: true });
    this.speech.push(({ sequence, written }) => {
      const change = written.get(key)?.change;
      const record = (change?.data === null ? known && { ...known, version: change.version } : change) ?? known;
      if (record)
        this.publish(route, { record, removed: change?.data === null || undefined, sequence } satisfies RecordReply);
    });
  }

  explain(reason: string): void {
    this.reason = reason;
  }

  event(reason: string, message: string): void {
    this.record(this.self, this.ownUid(), reason, message, undefined);
  }

  warn(reason: string, message: string): void {
    this.record(this.self, this.ownUid(), reason, message, true);
  }

  eventAbout(about: Address, uid: string, reason: string, message: string): void {
    this.record(about, uid, reason, message, undefined);
  }

  private ownUid(): string | undefined {
    const data = this.setting.store.entries.get(this.key)?.record.data;
    return data && "meta" in data ? data.meta.uid : undefined;
  }

  private record(
    about: Address,
    uid: string | undefined,
    reason: string,
    text: string,
    warning: true | undefined,
  ): void {
    const message = text.slice(0, EVENT_MESSAGE_LENGTH_MAX);
    this.reason ??= message;
    if (this.events.length < EVENTS_MAX) this.events.push({ about, uid, at: this.now, warning, reason, message });
  }

  private publish({ subject, encoding }: ReplyRoute, body: unknown): void {
    this.setting.ports.bus.publish(subject, encode(body, encoding));
  }
}
