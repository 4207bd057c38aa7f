/** Estimates of the memory that plain data takes, by which histories and caches are bounded. */
import { isDeepStrictEqual } from "node:util";

type Fields = Record<string, unknown>;

const OBJECT_BYTES = 32;
const FIELD_BYTES = 16;
/** Sharing a shorter text saves less than it costs. */
const SHARED_TEXT_LENGTH_MIN = 64;

function hasFields(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !ArrayBuffer.isView(value);
}

export function weightOf(value: unknown): number {
  // One character outside Latin-1 makes V8 use two bytes for each.
  if (typeof value === "string") return FIELD_BYTES + 2 * value.length;
  if (typeof value !== "object" || value === null) return 0;
  if (ArrayBuffer.isView(value)) return OBJECT_BYTES + value.byteLength;
  let bytes = OBJECT_BYTES;
  if (Array.isArray(value)) for (const item of value) bytes += FIELD_BYTES + weightOf(item);
  else for (const key in value) bytes += FIELD_BYTES + key.length + weightOf((value as Fields)[key]);
  return bytes;
}

/**
 * Makes `next` use the very parts of `old` that it equals, so that a large part which never changes is held once.
 * Returns the weight of what only `old` holds then, which is 0 if the two are equal.
 */
export function shareEqualParts(old: object, next: object): number {
  let [bytes, count, isEqual] = [OBJECT_BYTES, 0, true];
  for (const key in old) {
    const was = (old as Fields)[key];
    const is = (next as Fields)[key];
    count++;
    bytes += FIELD_BYTES + key.length;
    if (was === is && was !== undefined) continue;
    if (typeof was === "string" ? was.length < SHARED_TEXT_LENGTH_MIN : typeof was !== "object" || was === null) {
      bytes += weightOf(was);
      isEqual &&= was === is && (is !== undefined || key in next);
      continue;
    }
    const own =
      hasFields(was) && hasFields(is) ? shareEqualParts(was, is) : isDeepStrictEqual(was, is) ? 0 : weightOf(was);
    if (own === 0) (next as Fields)[key] = was;
    else isEqual = false;
    bytes += own;
  }
  return isEqual && Object.keys(next).length === count ? 0 : bytes;
}
