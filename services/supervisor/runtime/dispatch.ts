/** Hands one message of a turn to its actor, and writes down what the actor made of it. */
import type { ActorDefinition } from "../../../actors/definition.js";
import { ACTORS } from "../../../actors/index.js";
import { keyOf, type Address } from "../../../protocol/addresses.js";
import { failure, isFailure, StadionError } from "../../../protocol/errors.js";
import { merged } from "../../../protocol/merged.js";
import type { Message } from "../../../protocol/messages/index.js";
import type { DocumentData, StoredRecord } from "../../../protocol/records/index.js";
import { hasSameFields, initialStateOf, innermostState, send, startActor } from "./live-actors.js";
import type { Entry, Store } from "./store.js";
import type { Delivery, RunningTurn } from "./turn.js";
import {
  checkWrite,
  documentAfter,
  notFound,
  refusedWrite,
  withWrite,
  withWriteSettled,
  type Write,
} from "./writes.js";

export const TROUBLE_MAX = 5;
export const SET_ASIDE_MS = 30_000;

/** Routine messages. They enter an actor's history only if they change it. */
const UPKEEP = new Set<string>([
  "restored",
  "deadline",
  "pool.open",
  "pool.assign",
  "pool.review",
  "pool.sized",
  "pool.place",
  "pool.report",
  "pool.serve",
  "set.resize",
  "set.count",
  "set.assign",
  "set.delete",
  "host.observed",
  "host.edited",
]);

export function setAsideReason({ trouble }: Entry, now: number): string | undefined {
  const isSetAside = trouble && trouble.count >= TROUBLE_MAX && now < trouble.at + SET_ASIDE_MS;
  return isSetAside
    ? `it is set aside for ${SET_ASIDE_MS / 1000} s, since its turns keep failing: ${trouble.problem}`
    : undefined;
}

export function isEdit(before: StoredRecord | undefined, data: object): boolean {
  if (!before) return true;
  const [was, is] = [before.data, data] as Partial<DocumentData>[];
  return was?.meta !== is?.meta || was?.spec !== is?.spec;
}

function recordAt(
  { kind, namespace, name, pool }: Address,
  state: string,
  data: object,
  before?: StoredRecord,
): StoredRecord {
  const edited = before && !isEdit(before, data) ? before.edited : 0;
  return { kind, namespace, name, pool, state, data, version: 0, edited, writes: before?.writes } as StoredRecord;
}

function sayAbsent({ to, from, message }: Delivery, turn: RunningTurn): void {
  if (turn.route) return turn.refuse(notFound(to));
  const isUpkeep = UPKEEP.has(message.type) || message.type.startsWith("server.") || message.type.startsWith("set.");
  if (typeof from === "string" || isUpkeep || message.type === "actor.absent") return;
  turn.send(from, { type: "actor.absent", address: turn.self, messageType: message.type });
}

function answerGet({ from }: Delivery, record: StoredRecord | undefined, turn: RunningTurn): void {
  if (typeof from !== "string") turn.send(from, { type: "record.found", address: turn.self, record });
  else if (!record) turn.refuse(notFound(turn.self));
}

function writeDocument(key: string, before: StoredRecord | undefined, write: Write, turn: RunningTurn): void {
  if (!before && write.type !== "api.create") return turn.refuse(notFound(turn.self));
  const data = documentAfter(before?.data as DocumentData | undefined, write, turn.now);
  if (!data) turn.change(key, undefined);
  else if (isEdit(before, data)) turn.change(key, recordAt(turn.self, "", data, before));
}

function step(
  key: string,
  entry: Entry,
  message: Message,
  turn: RunningTurn,
  machine: ActorDefinition["machine"],
): boolean {
  const before = entry.record;
  entry.actor ??= startActor(machine, before.data, before.state, turn.root);
  const snapshot = send(entry.actor, merged(message, { turn }));
  const state = innermostState(snapshot.value as string);
  const data = snapshot.context as object;
  const isDone = snapshot.status === "done";
  const hasChanged = state !== before.state || !hasSameFields(before.data, data);
  if (hasChanged) turn.change(key, recordAt(before, state, data, before));
  if (isDone) turn.change(key, undefined);
  if (hasChanged || !UPKEEP.has(message.type)) {
    const { now: at, sender, reason } = turn;
    turn.steps.push({
      key,
      actor: turn.self,
      step: { at, event: message.type, sender, from: before.state, to: state, reason },
    });
  }
  return !isDone;
}

function deliverToActor(
  key: string,
  known: Entry | undefined,
  delivery: Delivery,
  turn: RunningTurn,
  definition: ActorDefinition,
): void {
  const { message } = delivery;
  let entry = known;
  if (!entry) {
    const data = definition.create(message, turn);
    if (!data) return definition.absent?.(message, turn) ? undefined : sayAbsent(delivery, turn);
    entry = turn.change(key, recordAt(turn.self, initialStateOf(definition.machine), data)) as Entry;
  }
  const setAside = setAsideReason(entry, turn.now);
  if (setAside)
    throw new StadionError("Unavailable", `${turn.self.kind} "${turn.self.name}" cannot answer: ${setAside}`);
  if (entry.isRestored) {
    entry.isRestored = false;
    const { route, sender } = turn;
    Object.assign(turn, { route: undefined, sender: "shard" });
    const lives = step(key, entry, { type: "restored" }, turn, definition.machine);
    Object.assign(turn, { route, sender, reason: undefined });
    (turn.restored ??= []).push(key);
    if (!lives) return sayAbsent(delivery, turn);
  }
  if (message.type !== "restored") step(key, entry, message, turn, definition.machine);
}

/** Notes which writes the record has taken, so that their resends are answered and not applied again. */
function noteWrites(
  key: string,
  before: StoredRecord | undefined,
  write: Write | undefined,
  turn: RunningTurn,
  store: Store,
): void {
  const record = store.entries.get(key)?.record;
  if (!record) return;
  let { writes } = record;
  const isTaken = write && write.type !== "api.create" && !turn.refusal && (record !== before || turn.deferredTo);
  if (isTaken) writes = withWrite(writes, write.writeId, turn.deferredTo);
  else if (write?.type === "fleet.verb" && turn.refusal)
    writes = withWrite(writes, refusedWrite(write.writeId), undefined);
  for (const { route, succeeded } of turn.settled ?? []) writes = withWriteSettled(writes, route, succeeded);
  if (writes !== record.writes) turn.change(key, { ...record, version: 0, writes });
}

export function dispatch(delivery: Delivery, turn: RunningTurn, store: Store): void {
  const { to, message } = delivery;
  const key = keyOf(to);
  const entry = store.entries.get(key);
  const before = entry?.record;
  turn.begin(delivery, key, before);
  const write = "writeId" in message ? message : undefined;
  const verdict = write && before ? checkWrite(write, before) : "new";
  const definition = ACTORS.get(to.kind);

  if (verdict === "pending") return;
  if (isFailure(verdict)) turn.refuse(verdict);
  else if (message.type === "record.get") answerGet(delivery, before, turn);
  else if (verdict === "new") {
    if (definition) deliverToActor(key, entry, delivery, turn, definition);
    else if (write) writeDocument(key, before, write, turn);
    else turn.refuse(failure("Invalid", `a ${to.kind} takes no message of type ${message.type}`));
    if (write || turn.settled) noteWrites(key, before, write, turn, store);
  }

  const { route, refusal } = turn;
  if (route && refusal) turn.reply(route, refusal);
  else if (route) turn.replyWithRecord(route);
}
