import jsonPatch, { type Operation } from "fast-json-patch";
import { canonicalJson, getOwn, isJsonObject, setOwn, type JsonObject } from "./json.js";
import { PATCH_OPERATIONS_MAX, PATCH_BYTES_MAX, RESOURCE_DEPTH_MAX } from "./limits.js";
import { shown } from "./problems.js";
import { exceededLimit } from "./size.js";

/**
 * RFC 7386: objects merge, null removes, anything else replaces. Neither argument is changed. What is nested past the
 * depth limit is left as it is, for admission to refuse.
 */
export function applyMergePatch(target: unknown, patch: unknown): unknown {
  const merge = (base: unknown, change: unknown, depth: number): unknown => {
    if (!isJsonObject(change) || depth > RESOURCE_DEPTH_MAX) return change;
    const result: JsonObject = isJsonObject(base) ? { ...base } : {};
    for (const [key, value] of Object.entries(change)) {
      if (value === null) delete result[key];
      else setOwn(result, key, merge(getOwn(result, key), value, depth + 1));
    }
    return result;
  };
  return merge(target, patch, 0);
}

/**
 * The merge patch that `kubectl apply` would send: it sets what `wanted` has and `live` lacks, removes what was in
 * `lastApplied` and is no longer wanted, and leaves alone what others added. Empty if there is nothing to do.
 */
export function createApplyPatch(lastApplied: unknown, wanted: unknown, live: unknown): JsonObject {
  const [before, after, now] = [lastApplied, wanted, live].map((value) => (isJsonObject(value) ? value : {})) as [
    JsonObject,
    JsonObject,
    JsonObject,
  ];
  const patch: JsonObject = {};
  for (const key of new Set([...Object.keys(before), ...Object.keys(after)])) {
    const current = getOwn(now, key) ?? null;
    // Others add to these two maps, so a file that drops one takes away only its own keys.
    const isShared = (key === "labels" || key === "annotations") && isJsonObject(current);
    const value = getOwn(after, key) ?? (isShared ? {} : null);
    if (value === null) {
      const isNoLongerWanted = (getOwn(before, key) ?? null) !== null;
      if (current !== null && isNoLongerWanted) setOwn(patch, key, null);
    } else if (isJsonObject(value) && isJsonObject(current)) {
      const inner = createApplyPatch(getOwn(before, key), value, current);
      if (Object.keys(inner).length > 0) setOwn(patch, key, inner);
    } else if (canonicalJson(value) !== canonicalJson(current)) {
      setOwn(patch, key, value);
    }
  }
  return patch;
}

export type PatchResult =
  | { ok: true; value: unknown }
  /** `malformed` is no JSON Patch at all; `inapplicable` is one that does not fit this object, or whose test failed. */
  | { ok: false; reason: "malformed" | "inapplicable"; message: string };

// The library refuses `__proto__` and finds inherited keys such as `length`, so it only ever sees marked keys.
const MARK = "$";
const marked = (key: string): string => (/^(0|[1-9]\d{0,8}|-)$/.test(key) ? key : MARK + key);
const unmarked = (key: string): string => (key.startsWith(MARK) ? key.slice(MARK.length) : key);

function renameKeys(value: unknown, rename: (key: string) => string): unknown {
  if (Array.isArray(value)) return value.map((item) => renameKeys(item, rename));
  if (!isJsonObject(value)) return value;
  const present = Object.entries(value).filter(([, member]) => member !== undefined);
  return Object.fromEntries(present.map(([key, member]) => [rename(key), renameKeys(member, rename)]));
}

function isPointer(value: unknown): value is string {
  return typeof value === "string" && (value === "" || value.startsWith("/"));
}

/** The document sits under a key, so that replacing all of it is no special case. */
function markedPointer(pointer: string): string {
  return ["/document", ...pointer.split("/").slice(1).map(marked)].join("/");
}

function malformation(operation: unknown): string | undefined {
  if (!isJsonObject(operation)) return "must be an object with op and path";
  const { op, path, from, value } = operation;
  if (typeof op !== "string" || !/^(add|remove|replace|move|copy|test)$/.test(op))
    return "op must be add, remove, replace, move, copy or test";
  if (!isPointer(path)) return "path must begin with /, such as /spec/replicas";
  if (op === "remove" && path === "") return "the whole object cannot be removed";
  if (op === "move" || op === "copy") {
    if (!isPointer(from)) return "from must begin with /";
    return op === "move" && path.startsWith(`${from}/`) ? "a value cannot move into itself" : undefined;
  }
  return op !== "remove" && value === undefined ? `${op} needs a value` : undefined;
}

const TOO_LARGE = `more than ${PATCH_BYTES_MAX / 1024} KiB, or nested more than ${RESOURCE_DEPTH_MAX} levels`;

interface Step {
  op: Operation["op"];
  path: string;
  from: string;
  value?: unknown;
}

interface Draft {
  document: unknown;
  /** Copies could double the size again and again, so together they have one allowance. */
  copyBytesLeft: number;
}

/** Returns why the step does not apply, or undefined. */
function applyStep(draft: Draft, { op, path, from, value }: Step): string | undefined {
  const apply = (step: object): unknown => jsonPatch.applyOperation(draft, step as Operation, true);
  try {
    if (op !== "copy" && op !== "move")
      return void apply({ op, path: markedPointer(path), value: renameKeys(value, marked) });
    // The library's own copy and move clone the whole document each time.
    const source: unknown = jsonPatch.getValueByPointer(draft, markedPointer(from));
    if (source === undefined) return "there is nothing at from";
    if (exceededLimit(source, draft.copyBytesLeft)) return `the patch copies and moves ${TOO_LARGE}`;
    draft.copyBytesLeft -= JSON.stringify(source).length;
    if (op === "move") apply({ op: "remove", path: markedPointer(from) });
    return void apply({ op: "add", path: markedPointer(path), value: structuredClone(source) });
  } catch {
    // The library's own message prints the whole document, which may be a Secret.
    return op === "test" ? "the test failed" : "the object has no such path";
  }
}

/** RFC 6902: all operations apply, or none. Neither argument is changed. */
export function applyJsonPatch(target: unknown, operations: unknown): PatchResult {
  const malformed = (message: string): PatchResult => ({ ok: false, reason: "malformed", message });
  const inapplicable = (message: string): PatchResult => ({ ok: false, reason: "inapplicable", message });
  if (!Array.isArray(operations)) return malformed("a JSON Patch must be a list of operations");
  if (operations.length > PATCH_OPERATIONS_MAX)
    return malformed(`a JSON Patch may have at most ${PATCH_OPERATIONS_MAX} operations`);
  if (exceededLimit(operations, PATCH_BYTES_MAX)) return malformed(`the patch is ${TOO_LARGE}`);
  const draft: Draft = { document: renameKeys(target, marked), copyBytesLeft: PATCH_BYTES_MAX };
  for (const [index, operation] of operations.entries()) {
    const error = malformation(operation);
    if (error) return malformed(`operation ${index}: ${error}`);
    const step = operation as Step;
    const why = applyStep(draft, step);
    if (why) return inapplicable(`operation ${index} (${step.op} ${shown(step.path)}) does not apply: ${why}`);
  }
  if (exceededLimit(draft.document, Infinity))
    return inapplicable(`the result is nested more than ${RESOURCE_DEPTH_MAX} levels`);
  return { ok: true, value: renameKeys(draft.document, unmarked) };
}
