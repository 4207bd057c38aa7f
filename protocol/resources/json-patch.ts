/**
 * JSON Patch as Kubernetes applies it, which no library here does. Unlike RFC 6902, a key that an object lacks reads as
 * null and may be replaced, a missing value is null, and a negative index counts from the end.
 */
import { canonicalJson, getOwn, isJsonObject, setOwn, type JsonObject } from "./json.js";
import { PATCH_OPERATIONS_MAX, PATCH_BYTES_MAX, RESOURCE_DEPTH_MAX } from "./limits.js";
import { shown } from "./problems.js";
import { exceededLimit } from "./size.js";

export type PatchResult =
  | { ok: true; value: unknown }
  /** `malformed` is no JSON Patch at all; `inapplicable` is one that does not fit this object, or whose test failed. */
  | { ok: false; reason: "malformed" | "inapplicable"; message: string };

function isPointer(value: unknown): value is string {
  return typeof value === "string" && (value === "" || value.startsWith("/"));
}

function malformation(operation: unknown): string | undefined {
  if (!isJsonObject(operation)) return "must be an object with op and path";
  const { op, path, from } = operation;
  if (typeof op !== "string" || !/^(add|remove|replace|move|copy|test)$/.test(op))
    return "op must be add, remove, replace, move, copy or test";
  if (!isPointer(path)) return "path must begin with /, such as /spec/replicas";
  if (op === "remove" && path === "") return "the whole object cannot be removed";
  if (op === "move" || op === "copy") {
    if (!isPointer(from)) return "from must begin with /";
    return op === "move" && path.startsWith(`${from}/`) ? "a value cannot move into itself" : undefined;
  }
  return undefined;
}

const TOO_LARGE = `more than ${PATCH_BYTES_MAX / 1024} KiB, or nested more than ${RESOURCE_DEPTH_MAX} levels`;

interface Step {
  op: "add" | "remove" | "replace" | "move" | "copy" | "test";
  path: string;
  from: string;
  value?: unknown;
}

interface Draft {
  root: { document: unknown };
  /** Copies could double the size again and again, so together they have one allowance. */
  copyBytesLeft: number;
}

type Place = { object: JsonObject; key: string } | { list: unknown[]; index: number };

const copyOf = (value: unknown): unknown => JSON.parse(JSON.stringify(value ?? null));

/** A list has one more place to add at than it has items. */
function placeIn(parent: unknown, key: string, isAdding: boolean): Place | undefined {
  if (isJsonObject(parent)) return { object: parent, key };
  if (!Array.isArray(parent)) return undefined;
  if (isAdding && key === "-") return { list: parent, index: parent.length };
  const places = parent.length + Number(isAdding);
  const written = /^[+-]?\d+$/.test(key) ? Number(key) : NaN;
  const index = written < 0 ? written + places : written;
  return index >= 0 && index < places ? { list: parent, index } : undefined;
}

const valueIn = (place: Place): unknown =>
  "list" in place ? place.list[place.index] : getOwn(place.object, place.key);

/** The document sits under a key, so that replacing all of it is no special case. */
function placeOf(draft: Draft, pointer: string, isAdding = false): Place | undefined {
  const keys = pointer.split("/").slice(1);
  let place: Place | undefined = { object: draft.root, key: "document" };
  for (const [depth, escaped] of keys.entries()) {
    const key = escaped.replaceAll("~1", "/").replaceAll("~0", "~");
    place = placeIn(valueIn(place), key, isAdding && depth === keys.length - 1);
    if (!place) return undefined;
  }
  return place;
}

function remove(place: Place): boolean {
  if (valueIn(place) === undefined) return false;
  if ("list" in place) place.list.splice(place.index, 1);
  else delete place.object[place.key];
  return true;
}

const NO_PATH = "the object has no such path";

function put(draft: Draft, pointer: string, value: unknown, isAdding: boolean): string | undefined {
  const place = placeOf(draft, pointer, isAdding);
  if (!place) return NO_PATH;
  if ("list" in place) place.list.splice(place.index, isAdding ? 0 : 1, copyOf(value));
  else setOwn(place.object, place.key, copyOf(value));
  return undefined;
}

/** Returns why the step does not apply, or undefined. It never quotes the document, which may be a Secret. */
function applyStep(draft: Draft, { op, path, from, value }: Step): string | undefined {
  if (op === "add" || op === "replace") return put(draft, path, value, op === "add");
  const place = placeOf(draft, op === "copy" || op === "move" ? from : path);
  if (op === "remove") return place && remove(place) ? undefined : NO_PATH;
  if (!place) return op === "test" ? NO_PATH : "there is nothing at from";
  const found = valueIn(place) ?? null;
  if (op === "test") {
    const isSame = !exceededLimit(found, Infinity) && canonicalJson(found) === canonicalJson(value ?? null);
    return isSame ? undefined : "the test failed";
  }
  if (exceededLimit(found, draft.copyBytesLeft)) return `the patch copies and moves ${TOO_LARGE}`;
  draft.copyBytesLeft -= JSON.stringify(found).length;
  if (op === "move" && !remove(place)) return "there is nothing at from";
  return put(draft, path, found, true);
}

/** All operations apply, or none. Neither argument is changed. */
export function applyJsonPatch(target: unknown, operations: unknown): PatchResult {
  const malformed = (message: string): PatchResult => ({ ok: false, reason: "malformed", message });
  const inapplicable = (message: string): PatchResult => ({ ok: false, reason: "inapplicable", message });
  if (!Array.isArray(operations)) return malformed("a JSON Patch must be a list of operations");
  if (operations.length > PATCH_OPERATIONS_MAX)
    return malformed(`a JSON Patch may have at most ${PATCH_OPERATIONS_MAX} operations`);
  if (exceededLimit(operations, PATCH_BYTES_MAX)) return malformed(`the patch is ${TOO_LARGE}`);
  const draft: Draft = { root: { document: copyOf(target) }, copyBytesLeft: PATCH_BYTES_MAX };
  for (const [index, operation] of operations.entries()) {
    const error = malformation(operation);
    if (error) return malformed(`operation ${index}: ${error}`);
    const step = operation as Step;
    const why = applyStep(draft, step);
    if (why) return inapplicable(`operation ${index} (${step.op} ${shown(step.path)}) does not apply: ${why}`);
  }
  if (exceededLimit(draft.root.document, Infinity))
    return inapplicable(`the result is nested more than ${RESOURCE_DEPTH_MAX} levels`);
  return { ok: true, value: draft.root.document };
}
