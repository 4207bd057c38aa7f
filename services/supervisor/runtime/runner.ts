import { keyOf, type Address } from "../../../protocol/addresses.js";
import { encode, type ReplyRoute } from "../../../protocol/codec.js";
import { failureOf, messageOf, StadionError, type Failure } from "../../../protocol/errors.js";
import type { Inspection, RecordReply } from "../../../protocol/messages/index.js";
import type { StoredEvent, StoredRecord } from "../../../protocol/records/index.js";
import { bytesOfAnswer } from "../answers/segments.js";
import { sourceRowOf, TURN_MAX, writtenOf, type Pending, type Written } from "../commit/committer.js";
import { dispatch, FAILURES_MAX, setAsideReason } from "./dispatch.js";
import type { ShardState } from "./env.js";
import { refuseGrowth } from "./growth.js";
import { GoneActors, Taps, transitionOf, withStep } from "./history.js";
import { LiveActors } from "./live-actors.js";
import { addressOf, Turn, uidOf, type Delivery, type FollowUp } from "./turn.js";

const MESSAGES_IN_TURN_MAX = 4096;
const EVENT_OVERHEAD_BYTES = 256;

export interface RecordChange {
  key: string;
  before: StoredRecord | undefined;
  after: StoredRecord | undefined;
}

/** What a turn leaves to be committed and carried out. One that was undone leaves only its answer. */
export interface TurnResult extends Pending {
  changes: RecordChange[];
  followUps: FollowUp[];
}

/** Runs turns on the records in memory: each to its end, or not at all. */
export class TurnRunner {
  readonly taps = new Taps();
  private readonly actors = new LiveActors();
  private readonly gone = new GoneActors();

  constructor(private readonly shard: ShardState) {}

  /** Several deliveries make one turn. */
  run(deliveries: Delivery[], arrivedAt?: number): TurnResult {
    const [cause] = deliveries as [Delivery];
    const now = this.shard.ports.clock.now();
    const turn = new Turn(this.shard, now, arrivedAt ?? now);
    const { caused } = turn;
    let current: Delivery | undefined;
    try {
      let [handled, refusal] = [0, undefined as Failure | undefined];
      for (const delivery of deliveries) {
        refusal = dispatch((current = delivery), turn, this.actors);
        for (; handled < caused.length; handled++) {
          if (handled > MESSAGES_IN_TURN_MAX)
            throw new Error(`a turn caused more than ${MESSAGES_IN_TURN_MAX} messages`);
          dispatch((current = caused[handled] as Delivery), turn, this.actors);
        }
      }
      current = undefined;
      const shortage = this.shard.ports.journal.shortage?.();
      if (shortage && cause.reply) refuseGrowth(cause, turn, this.shard.store, shortage);
      return "dryRun" in cause.message && cause.message.dryRun
        ? this.answerDryRun(cause, turn, refusal)
        : this.finish(turn);
    } catch (error) {
      this.undo(turn, [...deliveries, ...caused]);
      const events = error instanceof StadionError ? [] : this.noteFailure(current ?? cause, error, now);
      return this.answer(cause.reply, failureOf(error), events);
    }
  }

  /** An answer that changes no record. It still waits for an append. */
  answer(route: ReplyRoute | undefined, body: unknown, events: StoredEvent[] = []): TurnResult {
    const outbox = route ? [() => this.shard.ports.bus.publish(route.subject, encode(body, route.encoding))] : [];
    return { written: new Map(), events, outbox, bytes: bytesOf(events), changes: [], followUps: [] };
  }

  inspect(address: Address): Inspection | undefined {
    const { store, shard, settings, ports } = this.shard;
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

  private finish({ touched, steps, events, answers, outbox, followUps }: Turn): TurnResult {
    const { store, ledger } = this.shard;
    const [written, changes] = [new Map<string, Written>(), [] as RecordChange[]];
    let bytes = bytesOf(events);
    for (const { answer } of answers) bytes += bytesOfAnswer(answer);
    for (const [key, { before }] of touched) {
      const after = store.entries.get(key)?.record;
      const change = after ?? (before && { ...before, data: null, version: 0 });
      if (!change) continue;
      const each = writtenOf(change, before && ledger.committed(key), after && ledger.baseFor(key, after));
      written.set(key, each);
      changes.push({ key, before, after });
      bytes += each.row.length;
    }
    const isTooLarge = bytes > TURN_MAX.bytes && bytes - (sourceRowOf(written)?.[1].row.length ?? 0) > TURN_MAX.bytes;
    if (isTooLarge || written.size > TURN_MAX.records) {
      const limit = `${TURN_MAX.records} records and ${TURN_MAX.bytes} bytes`;
      throw new Error(`a turn would write ${written.size} records of ${bytes} bytes; the limit is ${limit}`);
    }

    for (const answer of answers) store.answers.add(answer);
    for (const { key, actor, step } of steps) {
      const entry = store.entries.get(key) ?? touched.get(key)?.entry;
      if (!entry || actor.kind === "Ticket") continue;
      entry.history = withStep(entry.history, step, actor.kind);
      if (entry.failures) entry.failures = undefined;
      if (!store.entries.has(key)) this.gone.keep(key, entry.record, entry.history);
    }
    if (this.taps.isWatched && steps.length > 0)
      outbox.push(() => steps.forEach(({ actor, step }) => this.taps.note(actor, step)));
    return { written, events, outbox, bytes, changes, followUps };
  }

  private answerDryRun({ to, reply }: Delivery, turn: Turn, refusal: Failure | undefined): TurnResult {
    const { store, ledger, journal } = this.shard;
    const key = keyOf(to);
    const after = store.entries.get(key)?.record;
    const record = after ?? turn.touched.get(key)?.before;
    this.undo(turn, [{ to }, ...turn.caused]);
    if (refusal || !record) return this.answer(reply, refusal);
    return this.answer(reply, {
      record: { ...record, version: ledger.committed(key)?.version ?? 0 },
      removed: after ? undefined : true,
      sequence: journal.sequence,
    } satisfies RecordReply);
  }

  /** Records are never changed in place, so the old ones are put back, and their actors start again from them. */
  private undo({ touched, restored: woken = [] }: Turn, deliveries: { to: Address }[]): void {
    const { store } = this.shard;
    for (const { to } of deliveries) {
      const entry = store.entries.get(keyOf(to));
      if (!entry?.actor) continue;
      this.actors.stop(entry.actor);
      entry.actor = undefined;
    }
    for (const [key, { before, entry }] of [...touched].reverse()) {
      const restored = store.replace(key, before);
      if (restored && entry) Object.assign(restored, { history: entry.history, failures: entry.failures });
    }
    for (const key of woken) Object.assign(store.entries.get(key) ?? {}, { isRestored: true });
  }

  /** Returns the event of an actor that is now set aside. */
  private noteFailure({ to, message }: Delivery, error: unknown, now: number): StoredEvent[] {
    const { store, ports } = this.shard;
    ports.log.error({ err: error, actor: keyOf(to), message: message.type }, "a turn failed, and was undone");
    const entry = store.entries.get(keyOf(to));
    if (!entry) return [];
    entry.failures = { count: (entry.failures?.count ?? 0) + 1, problem: messageOf(error).slice(0, 500), at: now };
    if (entry.failures.count !== FAILURES_MAX) return [];
    const event = { about: addressOf(entry.record), uid: uidOf(entry.record), at: now, warning: true };
    return [{ ...event, reason: "SetAside", message: setAsideReason(entry, now) ?? "" }];
  }
}

function bytesOf(events: StoredEvent[]): number {
  return events.reduce((bytes, { message }) => bytes + EVENT_OVERHEAD_BYTES + 3 * message.length, 0);
}
