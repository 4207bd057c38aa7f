import { canonicalJson, getOwn, isJsonObject, setOwn, type JsonObject } from "./json.js";
import { RESOURCE_DEPTH_MAX } from "./limits.js";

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
