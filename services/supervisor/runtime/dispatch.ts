/** Hands one message of a turn to its actor, and writes down what the actor made of it. */
import { auditWrite } from "../../../actors/audit/index.js";
import type { ActorDefinition } from "../../../actors/definition.js";
import { ACTORS } from "../../../actors/index.js";
import { refuse, send, type Effects } from "../../../actors/effects.js";
import { initialStateOf, innermostState } from "../../../actors/state-names.js";
import { keyOf, type Address } from "../../../protocol/addresses.js";
import { encode, type ReplyRoute } from "../../../protocol/codec.js";
import { failure, isFailure, StadionError, type Failure } from "../../../protocol/errors.js";
import { merged } from "../../../protocol/merged.js";
import type { HistoryAdd, HistoryStored, RecordGet } from "../../../protocol/messages/index.js";
import { isEdit, type DocumentData, type StoredRecord } from "../../../protocol/records/index.js";
import { hasRoom } from "../history/backlog.js";
import { ShardEnv } from "./env.js";
import type { LiveActors } from "./live-actors.js";
import type { Entry } from "./store.js";
import { addressOf, type Delivery, type Handling, type Turn } from "./turn.js";
import {
  checkWrite,
  documentAfter,
  notFound,
  refusedWrite,
  withWrite,
  withWriteSettled,
  type Write,
} from "./writes.js";

export const FAILURES_MAX = 5;
const SET_ASIDE_MS = 30_000;

/** Routine messages. They enter an actor's history only if they change it. */
const ROUTINE = new Set<string>([
  "restored",
  "deadline",
  "resend",
  "pool.open",
  "pool.assign",
  "pool.review",
  "pool.sized",
  "pool.place",
  "pool.report",
  "pool.serve",
  "pool.countMatches",
  "set.resize",
  "set.count",
  "set.assign",
  "set.delete",
  "host.heard",
  "host.claimed",
  "host.unheard",
  "hostPool.surveyed",
]);

export function setAsideReason({ failures }: Entry, now: number): string | undefined {
  const isSetAside = failures && failures.count >= FAILURES_MAX && now < failures.at + SET_ASIDE_MS;
  return isSetAside
    ? `it is set aside for ${SET_ASIDE_MS / 1000} s, since its turns keep failing: ${failures.problem}`
    : undefined;
}

function recordAt(
  { kind, namespace, name, pool }: Address,
  state: string,
  data: object,
  writes?: string[],
): StoredRecord {
  return { kind, namespace, name, pool, state, data, version: 0, edited: 0, writes } as StoredRecord;
}

/** `assign` makes a new context even if it changes nothing. */
function hasSameFields(left: object, right: object): boolean {
  if (left === right) return true;
  for (const key in right) if (left[key as keyof object] !== right[key as keyof object]) return false;
  return true;
}

function sayAbsent({ to, from, message: { type }, reply }: Delivery): Effects {
  if (reply) return [refuse(notFound(to))];
  const isRoutine = ROUTINE.has(type) || type.startsWith("server.") || type.startsWith("set.");
  if (typeof from === "string" || isRoutine || type === "actor.absent") return [];
  return [send(from, { type: "actor.absent", address: addressOf(to), messageType: type })];
}

function answerGet({ from }: Delivery, { round }: RecordGet, self: Address, record: StoredRecord | undefined): Effects {
  if (typeof from !== "string") return [send(from, { type: "record.found", address: self, record, round })];
  return record ? [] : [refuse(notFound(self))];
}

function writeDocument(before: StoredRecord | undefined, write: Write, handling: Handling, turn: Turn): void {
  const { key, self } = handling;
  if (!before && write.type !== "api.create") return turn.apply([refuse(notFound(self))], handling);
  const data = documentAfter(before?.data as DocumentData | undefined, write, turn.now);
  const after = data && recordAt(self, "", data, before?.writes);
  if (!before || !after || isEdit(before, after)) turn.change(key, after);
}

interface Target {
  entry: Entry;
  definition: ActorDefinition;
  actors: LiveActors;
}

/** Returns false if the actor has ended. */
function step(
  { entry, definition, actors }: Target,
  { message, from: sender }: Delivery,
  handling: Handling,
  turn: Turn,
): boolean {
  const { key, self, route } = handling;
  const before = entry.record;
  const env = new ShardEnv(turn.shard, self, before.state, sender, route, turn.now);
  const planner = definition.planners?.[message.type];
  const event = merged(message, planner ? { env, decision: undefined as unknown } : { env });
  if (planner) event.decision = planner(before.data as never, event as never);

  entry.actor ??= actors.start(definition.machine, before);
  const { snapshot, effects } = actors.send(entry.actor, event);
  const state = innermostState(snapshot.value as string);
  const data = snapshot.context as object;
  const hasChanged = state !== before.state || !hasSameFields(before.data, data);
  if (hasChanged) turn.change(key, recordAt(before, state, data, before.writes));
  if (snapshot.status === "done") turn.change(key, undefined);
  turn.apply(effects, handling, entry.record);
  if (hasChanged || !ROUTINE.has(message.type)) {
    const { reason } = handling;
    turn.steps.push({
      key,
      actor: self,
      step: { at: turn.now, event: message.type, sender, from: before.state, to: state, reason },
    });
  }
  return snapshot.status !== "done";
}

function deliverToActor(
  { entry, definition, actors }: Omit<Target, "entry"> & { entry: Entry | undefined },
  delivery: Delivery,
  handling: Handling,
  turn: Turn,
): void {
  const { message, from, reply } = delivery;
  const { key, self } = handling;
  if (!entry) {
    const env = new ShardEnv(turn.shard, self, "", from, reply, turn.now);
    const data = definition.create(message, env);
    if (!data) return turn.apply(definition.absent?.(message, env) ?? sayAbsent(delivery), handling);
    entry = turn.change(key, recordAt(self, initialStateOf(definition.machine), data)) as Entry;
  }
  const setAside = setAsideReason(entry, turn.now);
  if (setAside) throw new StadionError("Unavailable", `${self.kind} "${self.name}" cannot answer: ${setAside}`);
  const target = { entry, definition, actors };
  if (entry.isRestored) {
    entry.isRestored = false;
    (turn.restored ??= []).push(key);
    const restoring: Handling = { key, self, route: undefined };
    const lives = step(target, { to: self, from: "shard", message: { type: "restored" } }, restoring, turn);
    handling.settled = restoring.settled;
    if (!lives) return turn.apply(sayAbsent(delivery), handling);
  }
  if (message.type !== "restored") step(target, delivery, handling, turn);
}

/** Notes which writes the record has taken, so that their resends are answered and not applied again. */
function noteWrites(before: StoredRecord | undefined, write: Write | undefined, handling: Handling, turn: Turn): void {
  const { key, refusal, deferredTo, settled = [] } = handling;
  const record = turn.shard.store.entries.get(key)?.record;
  if (!record) return;
  let { writes } = record;
  const isTaken = write && write.type !== "api.create" && !refusal && (record !== before || deferredTo);
  if (isTaken) writes = withWrite(writes, write.writeId, deferredTo);
  else if (write?.type === "fleet.verb" && refusal) writes = withWrite(writes, refusedWrite(write.writeId), undefined);
  for (const { route, succeeded } of settled) writes = withWriteSettled(writes, route, succeeded);
  if (writes !== record.writes) turn.change(key, recordAt(record, record.state, record.data, writes));
}

function changeBacklog(message: HistoryAdd | HistoryStored, route: ReplyRoute | undefined, turn: Turn): undefined {
  let answer = {};
  if (message.type === "history.stored") for (const key of message.keys) turn.change(key, undefined);
  else if (message.isRequired && !hasRoom("audit", turn.shard))
    answer = failure("Unavailable", "too many entries wait for its stream: check NATS and its disks");
  else for (const entry of message.entries) turn.keep(entry);
  if (route) turn.outbox.push(() => turn.shard.ports.bus.publish(route.subject, encode(answer, route.encoding)));
}

/** Returns the refusal, if the message was refused. */
export function dispatch(delivery: Delivery, turn: Turn, actors: LiveActors): Failure | undefined {
  const { to, message, reply } = delivery;
  if (message.type === "history.add" || message.type === "history.stored") return changeBacklog(message, reply, turn);
  const { store, ledger, journal } = turn.shard;
  const key = keyOf(to);
  const entry = store.entries.get(key);
  const before = entry?.record;
  // The record knows its pool better than the sender does.
  const handling: Handling = {
    key,
    self: addressOf(before ?? to),
    route: reply,
    reason: undefined,
    deferredTo: undefined,
  };
  const write = "writeId" in message ? message : undefined;
  const verdict = write && before ? checkWrite(write, before, ledger.committed(key), journal.sequence) : "new";
  const definition = ACTORS.get(to.kind);

  if (verdict === "pending") return undefined;
  if (isFailure(verdict)) handling.refusal = verdict;
  else if (message.type === "record.get") turn.apply(answerGet(delivery, message, handling.self, before), handling);
  else if (verdict === "new") {
    if (definition) deliverToActor({ entry, definition, actors }, delivery, handling, turn);
    else if (write) writeDocument(before, write, handling, turn);
    else handling.refusal = failure("Invalid", `a ${to.kind} takes no message of type ${message.type}`);
    if (write && !handling.refusal) {
      const env = new ShardEnv(turn.shard, handling.self, "", delivery.from, reply, turn.now);
      turn.apply(auditWrite(write, before, store.entries.get(key)?.record, env), handling);
    }
    if (write || handling.settled) noteWrites(before, write, handling, turn);
  }
  if (handling.route) turn.reply(handling.route, key, handling.refusal);
  return handling.refusal;
}
