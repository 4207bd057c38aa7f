/**
 * The journal holds far more servers and events than anything else, so it stores them without their field names.
 * The order of each list is part of the stored format: add to its end only.
 */
import type { RecordKind } from "../addresses.js";
import type { GameServerData, MatchData } from "./game-server.js";
import type { StoredMeta } from "./meta.js";
import type { StoredEvent } from "./record.js";

/** Compiles only if the list leaves no field out. */
const allFieldsOf =
  <Of>() =>
  <const Fields extends (keyof Of)[]>(fields: keyof Of extends Fields[number] ? Fields : never): (keyof Of)[] =>
    fields;

/** Those that most servers have come first, since absent ones at the end take no room. */
const SERVER_FIELDS = allFieldsOf<GameServerData>()([
  "meta",
  "set",
  "scheduling",
  "since",
  "attempt",
  "lastStep",
  "allocations",
  "host",
  "address",
  "ports",
  "startedAt",
  "readyAt",
  "lastAllocatedAt",
  "expiresAt",
  "counters",
  "lists",
  "players",
  "reason",
  "ended",
  "exit",
  "graceSeconds",
  "reservedUntil",
  "refusedSteps",
  "hostNote",
  "lost",
  "spec",
  "adopted",
  "closedByDrain",
  "isPreviewMatch",
  "match",
  "lastMatchId",
  "drainDeadline",
]);
const MATCH_POSITION = SERVER_FIELDS.indexOf("match");

const MATCH_FIELDS = allFieldsOf<MatchData>()([
  "id",
  "startedAt",
  "firstAllocation",
  "requestIds",
  "loaded",
  "wasLost",
  "loans",
  "givenBack",
  "hooks",
]);
const REQUEST_IDS_POSITION = MATCH_FIELDS.indexOf("requestIds");

const META_FIELDS = allFieldsOf<StoredMeta>()([
  "uid",
  "createdAt",
  "generation",
  "deletedAt",
  "labels",
  "annotations",
  "generateName",
  "ownerReferences",
  "managedFields",
]);

/**
 * XState copies a context field by field at each `assign`, and V8 makes a slow dictionary of so large a copy unless
 * it already knows the shape. Defining the fields teaches it the shape, for as long as this object lives.
 */
const NO_SERVER = Object.defineProperties(
  {},
  Object.fromEntries(SERVER_FIELDS.map((field) => [field, { writable: true, enumerable: true, configurable: true }])),
);

/** Gives a server's data every field, in the one order that keeps it fast. */
export function inServerShape(data: GameServerData): GameServerData {
  return Object.assign({}, NO_SERVER, data);
}

function toTuple<Of>(value: Of, fields: (keyof Of)[]): unknown[] {
  const tuple: unknown[] = [];
  for (const field of fields) tuple.push(value[field] ?? null);
  while (tuple.at(-1) === null) tuple.pop();
  return tuple;
}

export function serverToTuple(data: GameServerData): unknown[] {
  const tuple = toTuple(data, SERVER_FIELDS);
  tuple[0] = toTuple(data.meta, META_FIELDS);
  if (data.match) tuple[MATCH_POSITION] = toTuple(data.match, MATCH_FIELDS);
  return tuple;
}

function fromTuple<Of>(tuple: unknown[], fields: (keyof Of)[]): Of {
  const object: Partial<Record<keyof Of, unknown>> = {};
  let index = 0;
  for (const value of tuple) {
    const field = fields[index++];
    if (field && value !== null) object[field] = value;
  }
  return object as Of;
}

export function serverFromTuple(tuple: unknown[]): GameServerData {
  const data: Record<string, unknown> = {};
  let index = 0;
  for (const field of SERVER_FIELDS) data[field] = tuple[index++] ?? undefined;
  data["meta"] = fromTuple<StoredMeta>(tuple[0] as unknown[], META_FIELDS);
  data["match"] &&= fromTuple<MatchData>(data["match"] as unknown[], MATCH_FIELDS);
  return data as unknown as GameServerData;
}

/** The position in a server's tuple, and the new value, of each field that has changed. */
export function serverDifference(was: GameServerData, is: GameServerData): unknown[] {
  const difference: unknown[] = [];
  SERVER_FIELDS.forEach((field, position) => {
    const value = is[field];
    if (value === was[field]) return;
    if (field === "meta") difference.push(position, toTuple(is.meta, META_FIELDS));
    else if (field === "match" && is.match) difference.push(position, matchDifference(was.match, is.match));
    else difference.push(position, value ?? null);
  });
  return difference;
}

/** A join adds one request id to a hundred. So the list begins with how many of the earlier ones it keeps. */
function matchDifference(was: MatchData | undefined, is: MatchData): unknown[] {
  const [before, after] = [was?.requestIds, is.requestIds];
  const tuple = toTuple(is, MATCH_FIELDS);
  if (!before || !after) return tuple;
  let kept = 0;
  while (kept < after.length && after[kept] === before[kept]) kept++;
  tuple[REQUEST_IDS_POSITION] = [kept, ...after.slice(kept)];
  return tuple;
}

function matchWithDifference(was: MatchData | undefined, tuple: unknown[]): MatchData {
  const match = fromTuple<MatchData>(tuple, MATCH_FIELDS);
  const [kept, ...added] = (tuple[REQUEST_IDS_POSITION] ?? []) as [unknown, ...string[]];
  if (typeof kept === "number") match.requestIds = (was?.requestIds ?? []).slice(0, kept).concat(added);
  return match;
}

export function withDifference(was: GameServerData, difference: unknown[]): GameServerData {
  const data: Record<string, unknown> = { ...was };
  for (let at = 0; at < difference.length; at += 2) {
    const [field, value] = [SERVER_FIELDS[difference[at] as number], difference[at + 1]];
    if (field === "meta") data[field] = fromTuple<StoredMeta>(value as unknown[], META_FIELDS);
    else if (field === "match" && value) data[field] = matchWithDifference(was.match, value as unknown[]);
    else if (field) data[field] = value ?? undefined;
  }
  return data as unknown as GameServerData;
}

export type EventTuple = [RecordKind, string, string, string | null, string | null, number, boolean, string, string];

export function eventToTuple({ about, uid, at, warning = false, reason, message }: StoredEvent): EventTuple {
  const { kind, namespace, name, pool } = about;
  return [kind as RecordKind, namespace, name, pool ?? null, uid ?? null, at, warning, reason, message];
}

export function eventFromTuple(tuple: EventTuple): StoredEvent {
  const [kind, namespace, name, pool, uid, at, warning, reason, message] = tuple;
  const about = { kind, namespace, name, pool: pool ?? undefined };
  return { about, uid: uid ?? undefined, at, warning: warning || undefined, reason, message };
}
