import { keyOf, type Address } from "../../../protocol/addresses.js";
import { encode, type ReplyRoute } from "../../../protocol/codec.js";
import { failureOf, messageOf, StadionError } from "../../../protocol/errors.js";
import type { Inspection, RecordReply } from "../../../protocol/messages/index.js";
import { encodeChange, type Change, type StoredRecord } from "../../../protocol/records/index.js";
import { TURN_MAX, type Committer, type FinishedTurn, type Speech, type Written } from "../commit/committer.js";
import { dispatch, isEdit, setAsideReason, TROUBLE_MAX } from "./dispatch.js";
import { Taps, transitionOf, withStep, type Step } from "./history.js";
import { stopActor } from "./live-actors.js";
import { Queue } from "../shard/queue.js";
import { RunningTurn, type Delivery, type TurnSetting } from "./turn.js";

const MESSAGES_IN_TURN_MAX = 4096;
const EVENT_OVERHEAD_BYTES = 256;
const GONE_KEPT_MAX = 500;

export interface RunnerSetting extends TurnSetting {
  committer: Committer;
  postLater(delivery: Delivery): void;
}

/** Runs turns: each to its end, and then either into the open batch, or undone. */
export class TurnRunner {
  readonly taps = new Taps();
  private readonly urgent = new Queue<Delivery>();
  /** Actors that have just ended, oldest first. */
  private readonly gone = new Map<string, { record: StoredRecord; history: Step[] }>();

  constructor(private readonly setting: RunnerSetting) {}

  /** Runs before any further message from outside. */
  runNext(delivery: Delivery): void {
    this.urgent.push(delivery);
  }

  /** Several deliveries make one turn. */
  run(deliveries: Delivery[], arrivedAt?: number): void {
    this.runOne(deliveries, arrivedAt);
    this.runUrgent();
  }

  runUrgent(): void {
    for (let delivery = this.urgent.take(); delivery; delivery = this.urgent.take()) this.runOne([delivery]);
  }

  /** Says something that changes no record. It still waits for an append. */
  speak(speech: Speech): void {
    this.setting.committer.add({ written: new Map(), events: [], speech: [speech], bytes: 0 });
  }

  reply(route: ReplyRoute | undefined, body: unknown): void {
    if (route) this.speak(() => this.setting.ports.bus.publish(route.subject, encode(body, route.encoding)));
  }

  inspect(address: Address): Inspection | undefined {
    const { store, shard, settings, ports } = this.setting;
    const live = store.entries.get(keyOf(address));
    const { record, history = [] } = live ?? this.gone.get(keyOf(address)) ?? {};
    if (!record || record.state === "") return undefined;
    return {
      owner: settings.name,
      shard,
      state: record.state,
      context: record.data,
      history: history.map((step) => transitionOf(record, step)),
      gone: live ? undefined : true,
      setAside: live && setAsideReason(live, ports.clock.now()),
    };
  }

  private runOne(deliveries: Delivery[], arrivedAt?: number): void {
    const { store, ports } = this.setting;
    const [cause] = deliveries as [Delivery];
    const now = ports.clock.now();
    const turn = new RunningTurn(this.setting, now, arrivedAt ?? now);
    const { inTurn } = turn;
    let current: Delivery | undefined;
    try {
      let handled = 0;
      for (const delivery of deliveries) {
        dispatch((current = delivery), turn, store);
        for (; handled < inTurn.length; handled++) {
          if (handled > MESSAGES_IN_TURN_MAX)
            throw new Error(`a turn caused more than ${MESSAGES_IN_TURN_MAX} messages`);
          dispatch((current = inTurn[handled] as Delivery), turn, store);
        }
      }
      current = undefined;
      if ("dryRun" in cause.message && cause.message.dryRun) this.answerDryRun(cause, turn);
      else this.finish(turn, this.encodeTurn(turn));
    } catch (error) {
      this.undo(turn, [...deliveries, ...inTurn]);
      if (!(error instanceof StadionError)) this.noteTrouble(current ?? cause, error, now);
      this.reply(cause.reply, failureOf(error));
    }
  }

  private encodeTurn({ touched, events, speech }: RunningTurn): FinishedTurn {
    const written = new Map<string, Written>();
    let bytes = 0;
    for (const [key, { before }] of touched) {
      const after = this.setting.store.entries.get(key)?.record;
      const change: Change | undefined = after ?? (before && { ...before, data: null, version: 0 });
      if (!change) continue;
      const row = encodeChange(change);
      written.set(key, { change, row, before, isEdit: after !== undefined && isEdit(before, after.data) });
      bytes += row.length;
    }
    for (const { message } of events) bytes += EVENT_OVERHEAD_BYTES + 3 * message.length;
    if (bytes > TURN_MAX.bytes || written.size > TURN_MAX.records) {
      const limit = `${TURN_MAX.records} records and ${TURN_MAX.bytes} bytes`;
      throw new Error(`a turn would write ${written.size} records of ${bytes} bytes; the limit is ${limit}`);
    }
    return { written, events, speech, bytes };
  }

  private finish(turn: RunningTurn, finished: FinishedTurn): void {
    const { store, committer } = this.setting;
    for (const { key, actor, step } of turn.steps) {
      const entry = store.entries.get(key) ?? turn.touched.get(key)?.entry;
      if (!entry || actor.kind === "Ticket") continue;
      entry.history = withStep(entry.history, step, actor.kind);
      if (entry.trouble) entry.trouble = undefined;
      if (!store.entries.has(key)) this.keepGone(key, entry.record, entry.history);
    }
    if (this.taps.isWatched && turn.steps.length > 0) {
      finished.speech.push(() => turn.steps.forEach(({ actor, step }) => this.taps.note(actor, step)));
    }
    committer.add(finished);
    for (const delivery of turn.next ?? []) this.urgent.push(delivery);
    for (const delivery of turn.posted ?? []) this.setting.post(delivery);
    for (const delivery of turn.later ?? []) this.setting.postLater(delivery);
  }

  private keepGone(key: string, record: StoredRecord, history: Step[]): void {
    this.gone.delete(key);
    this.gone.set(key, { record, history });
    if (this.gone.size > GONE_KEPT_MAX) this.gone.delete(this.gone.keys().next().value as string);
  }

  private answerDryRun({ to, reply }: Delivery, turn: RunningTurn): void {
    const key = keyOf(to);
    const before = turn.touched.get(key)?.before;
    const after = this.setting.store.entries.get(key)?.record;
    const record = after ?? before;
    const refusal = turn.refusal;
    this.undo(turn, [{ to }, ...turn.inTurn]);
    if (refusal || !record) return this.reply(reply, refusal);
    const unwritten = { ...record, version: record.version || (before?.version ?? 0) };
    this.reply(reply, {
      record: unwritten,
      removed: after ? undefined : true,
      sequence: this.setting.lastSequence(),
    } satisfies RecordReply);
  }

  /** Records are never changed in place, so the old ones are put back, and their actors start again from them. */
  private undo({ touched, restored: woken = [] }: RunningTurn, deliveries: { to: Address }[]): void {
    const { store } = this.setting;
    for (const { to } of deliveries) {
      const entry = store.entries.get(keyOf(to));
      if (!entry?.actor) continue;
      stopActor(entry.actor);
      entry.actor = undefined;
    }
    for (const [key, { before, entry }] of [...touched].reverse()) {
      const restored = store.replace(key, before);
      if (restored && entry) Object.assign(restored, { history: entry.history, trouble: entry.trouble });
    }
    for (const key of woken) Object.assign(store.entries.get(key) ?? {}, { isRestored: true });
  }

  private noteTrouble({ to, message }: Delivery, error: unknown, now: number): void {
    const { store, ports, committer } = this.setting;
    ports.log.error({ err: error, actor: keyOf(to), message: message.type }, "a turn failed, and was undone");
    const entry = store.entries.get(keyOf(to));
    if (!entry) return;
    entry.trouble = { count: (entry.trouble?.count ?? 0) + 1, problem: messageOf(error).slice(0, 500), at: now };
    if (entry.trouble.count !== TROUBLE_MAX) return;
    const { kind, namespace, name, pool, data } = entry.record;
    const uid = "meta" in data ? data.meta.uid : undefined;
    const event = { about: { kind, namespace, name, pool }, uid, at: now, warning: true, reason: "SetAside" };
    const events = [{ ...event, message: setAsideReason(entry, now) ?? "" }];
    committer.add({ written: new Map(), events, speech: [], bytes: 2048 });
  }
}
