import type { Effect, Effects } from "../../../actors/effects.js";
import { isClusterTicket, keyOf, type Address } from "../../../protocol/addresses.js";
import { encode, type ReplyRoute } from "../../../protocol/codec.js";
import type { Failure } from "../../../protocol/errors.js";
import type { Message, RecordReply } from "../../../protocol/messages/index.js";
import type { HistoryEntry, StoredEvent, StoredRecord } from "../../../protocol/records/index.js";
import type { AllocationStatus } from "../../../protocol/resources/index.js";
import type { NewAnswer } from "../answers/answers.js";
import type { Outgoing } from "../commit/committer.js";
import { recordFor } from "../history/backlog.js";
import { poolNameOf, type ShardState } from "./env.js";
import type { Step } from "./history.js";
import type { Entry } from "./store.js";

export interface Delivery {
  to: Address;
  from: Address | string;
  message: Message;
  reply?: ReplyRoute;
  /** As in its envelope. */
  sentIn?: number;
}

/** The handling of one message of a turn. */
export interface Handling {
  key: string;
  self: Address;
  /** Where the shard has yet to answer. */
  route: ReplyRoute | undefined;
  reason?: string;
  refusal?: Failure;
  deferredTo?: ReplyRoute;
  /** Deferred writes that have now been answered. */
  settled?: { route: ReplyRoute; succeeded: boolean }[];
}

/** In place of an answer, if its caller waits until the game has loaded. */
interface HoldGrant {
  type: "holdGrant";
  pool: Address<"Pool">;
  grant: AllocationStatus;
  route: ReplyRoute;
}

/** An effect beyond the turn's own records. It is carried out only if the turn is not undone. */
export interface FollowUp {
  from: Address;
  effect:
    | Extract<
        Effect,
        { type: "send" | "call" | "errand" | "askCluster" | "review" | "avoidHost" | "configureHost" | "answerClaim" }
      >
    | HoldGrant;
}

const EVENT_MESSAGE_LENGTH_MAX = 1024;
/** Further ones are dropped: a request that earns a thousand warnings must still fit in a turn. */
const EVENTS_MAX = 32;

export const addressOf = ({ kind, namespace, name, pool }: Address): Address => ({ kind, namespace, name, pool });
export const uidOf = (record: StoredRecord | undefined): string | undefined =>
  record && "meta" in record.data ? record.data.meta.uid : undefined;

/** Gathers what one turn does, so that it can be committed or undone as a whole. */
export class Turn {
  /** Each record that the turn has changed, as it was before. */
  readonly touched = new Map<string, { before: StoredRecord | undefined; entry: Entry | undefined }>();
  readonly events: StoredEvent[] = [];
  readonly answers: NewAnswer[] = [];
  readonly outbox: Outgoing[] = [];
  readonly followUps: FollowUp[] = [];
  readonly steps: { key: string; actor: Address; step: Step }[] = [];
  /** Messages that are handled in this turn. */
  readonly caused: Delivery[] = [];
  /** The keys of the actors that have had `restored` in this turn. */
  restored: string[] | undefined;

  constructor(
    readonly shard: ShardState,
    readonly now: number,
    private readonly arrivedAt: number,
  ) {}

  change(key: string, record: StoredRecord | undefined): Entry | undefined {
    const { store } = this.shard;
    if (!this.touched.has(key)) {
      const entry = store.entries.get(key);
      this.touched.set(key, { before: entry?.record, entry });
    }
    return store.replace(key, record);
  }

  keep(entry: HistoryEntry): void {
    const record = recordFor(entry, this.shard, this.now);
    if (record) this.change(keyOf(record), record as StoredRecord);
  }

  /** `record` is the actor's as the message has left it, also if that was its end. */
  apply(effects: Effects, handling: Handling, record?: StoredRecord): void {
    const { self } = handling;
    for (const effect of effects) {
      switch (effect.type) {
        case "send": {
          const { to, message, timing } = effect;
          const pool = poolNameOf(to);
          const isInPool = pool !== undefined && pool === poolNameOf(self) && to.namespace === self.namespace;
          if (isInPool && !timing) this.caused.push({ to, from: self, message });
          else this.followUps.push({ from: self, effect });
          break;
        }
        case "refuse":
          handling.refusal = effect.failure;
          handling.reason ??= effect.failure.error.message;
          break;
        case "deferReply":
          handling.deferredTo ??= handling.route;
          handling.route = undefined;
          break;
        case "reply":
          (handling.settled ??= []).push({ route: effect.route, succeeded: !effect.failure });
          this.reply(effect.route, handling.key, effect.failure);
          break;
        case "answer":
          this.answer(effect, self);
          break;
        case "respond":
          this.outbox.push(() =>
            this.shard.ports.bus.publish(effect.route.subject, encode(effect.body, effect.route.encoding)),
          );
          break;
        case "remember": {
          const { name, value, forMs } = effect;
          const place = { namespace: self.namespace, pool: poolNameOf(self) ?? name };
          this.answers.push({ answer: [`${self.namespace}/${name}`, value], forMs, at: this.now, place });
          break;
        }
        case "explain":
          handling.reason = effect.reason;
          break;
        case "event": {
          const { about = self, uid = uidOf(record), warning, reason } = effect;
          const message = effect.message.slice(0, EVENT_MESSAGE_LENGTH_MAX);
          handling.reason ??= message;
          if (this.events.length < EVENTS_MAX) this.events.push({ about, uid, at: this.now, warning, reason, message });
          break;
        }
        case "write": {
          const { kind, namespace, name, pool } = effect.address;
          const written = {
            kind,
            namespace,
            name,
            pool,
            state: "",
            data: effect.data,
            version: 0,
            edited: 0,
            writes: undefined,
          };
          this.change(keyOf(written), effect.data && (written as StoredRecord));
          break;
        }
        case "keep":
          this.keep(effect.entry);
          break;
        default:
          this.followUps.push({ from: self, effect });
      }
    }
  }

  /** Answers with the failure or, without one, with the record as it is committed. */
  reply({ subject, encoding }: ReplyRoute, key: string, failure: Failure | undefined): void {
    const { store, ledger, ports } = this.shard;
    const publish = (body: RecordReply | Failure): void => ports.bus.publish(subject, encode(body, encoding));
    if (failure) return void this.outbox.push(() => publish(failure));
    // For a record that is removed by the time the answer leaves.
    const last = store.entries.get(key)?.record ?? this.touched.get(key)?.before;
    const known = last && { ...last, version: ledger.committed(key)?.version ?? 0 };
    this.outbox.push(({ sequence, changeOf }) => {
      const change = changeOf(key) ?? ledger.committed(key) ?? known;
      if (change?.data) publish({ record: change, sequence });
      else if (change && known) publish({ record: { ...known, version: change.version }, removed: true, sequence });
    });
  }

  private answer({ route, reply, packed, fleet, isCopy }: Extract<Effect, { type: "answer" }>, self: Address): void {
    const { bus, observer, clock } = this.shard.ports;
    const { arrivedAt } = this;
    const pool = { kind: "Pool", namespace: self.namespace, name: fleet ?? poolNameOf(self) ?? "" } as const;
    const isHeld = route.loadWait !== undefined && "gameServerName" in reply;
    if (isHeld) this.followUps.push({ from: self, effect: { type: "holdGrant", pool, grant: reply, route } });
    this.outbox.push(() => {
      if (!isHeld)
        bus.publish(route.subject, packed && route.encoding === "msgpack" ? packed : encode(reply, route.encoding));
      if (!isCopy && !route.isInner) observer?.answered?.(pool, reply, clock.now() - arrivedAt, isClusterTicket(self));
    });
  }
}
