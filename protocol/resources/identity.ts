import { gameServerSpecSchema, type GameServerSpec, type GameServerTemplate } from "./game-server.js";
import { defaultGameServerSpec } from "./game-server-defaults.js";
import { canonicalJson, getOwn, isJsonObject, mapValues, type JsonObject } from "./json.js";
import { templateMetaSchema } from "./metadata.js";
import type { Field } from "./problems.js";
import { parseQuantity } from "./quantities.js";
import { schemaTree, type SchemaNode } from "./schema-tree.js";

/** Go clients add and drop such values as they please. A 0 can matter, but only in a field that Stadion reads. */
function isBlank(value: unknown, zeroIsBlank: boolean): boolean {
  if (typeof value === "object") return value === null || Object.keys(value).length === 0;
  return value === undefined || value === "" || value === false || (value === 0 && zeroIsBlank);
}

function meaningOf(node: SchemaNode | undefined, value: unknown, isIgnored: boolean = false): unknown {
  if (node?.note.quantity) return Number(parseQuantity(String(value))?.toPrecision(15));
  if (node?.shape === "list" && Array.isArray(value)) return value.map((item) => meaningOf(node.item, item, isIgnored));
  if (!isJsonObject(value)) return value;
  const present = Object.entries(value).filter(([, member]) => member !== null && member !== undefined);
  if (node?.shape === "map")
    return mapValues(Object.fromEntries(present), (item) => meaningOf(node.value, item, isIgnored));
  const members = present.flatMap(([key, written]): [string, unknown][] => {
    const member = node?.shape === "object" ? getOwn(node.members, key) : undefined;
    const ignored = isIgnored || member?.note.ignored === true || member?.note.zeroIsBlank === true;
    const meaning = meaningOf(member, written, ignored);
    if (member?.note.zeroCounts) return [[key, meaning]];
    return isBlank(meaning, ignored || member?.note.quantity === true) ? [] : [[key, meaning]];
  });
  return Object.fromEntries(members);
}

/** A spec without the accidents of how it was written. Only for comparing. */
export function specMeaning(spec: GameServerSpec): JsonObject {
  const { immutableReplicas, players, ...rest } = defaultGameServerSpec(spec);
  const meaning = meaningOf(schemaTree(gameServerSpecSchema), rest) as JsonObject;
  // Even an empty `players` turns tracking on.
  return players ? { ...meaning, players: { initialCapacity: players.initialCapacity ?? 0 } } : meaning;
}

export function templateMeaning({ metadata, spec }: GameServerTemplate): JsonObject {
  return { metadata: meaningOf(schemaTree(templateMetaSchema), metadata ?? {}), spec: specMeaning(spec) };
}

/**
 * Equal for templates that mean the same: key order, nulls, empty values, defaults that are written out and the
 * spelling of quantities make no difference. So a round trip through another client never makes a revision.
 */
export function templateIdentity(template: GameServerTemplate): string {
  return canonicalJson(templateMeaning(template));
}

/** The first field in which two values differ. */
export function changedField(before: unknown, after: unknown, at: Field): Field | undefined {
  const first = (keys: (string | number)[], from: object, to: object): Field | undefined => {
    const read = (object: object, key: string | number): unknown => getOwn(object as JsonObject, String(key));
    for (const key of keys) {
      const changed = changedField(read(from, key), read(to, key), at.child(key));
      if (changed) return changed;
    }
    return undefined;
  };
  if (Array.isArray(before) && Array.isArray(after)) {
    return before.length === after.length ? first([...before.keys()], before, after) : at;
  }
  if (isJsonObject(before) || isJsonObject(after)) {
    const [from, to] = [before ?? {}, after ?? {}];
    if (isJsonObject(from) && isJsonObject(to))
      return first([...new Set([...Object.keys(to), ...Object.keys(from)])], from, to);
  }
  return Object.is(before, after) || before === after ? undefined : at;
}
