import { isPlainBase64 } from "../base64.js";
import { isJsonObject, valueAt, type JsonObject } from "./json.js";
import { LAST_APPLIED_ANNOTATION } from "./labels.js";
import { RESOURCE_BYTES_MAX, RESOURCE_DEPTH_MAX, SOURCE_BYTES_MAX, SOURCE_JSON_BYTES_MAX } from "./limits.js";
import type { Field } from "./problems.js";

const NEEDS_NO_ESCAPE = /^[ !#-[\]-~]*$/;
const encoder = new TextEncoder();

function textBytes(text: string, bytesMax: number): number {
  if (text.length > bytesMax || NEEDS_NO_ESCAPE.test(text)) return text.length + 2;
  return encoder.encode(JSON.stringify(text)).length;
}

/** Which limit a value passes, if any. It stops there, so a huge, shared or circular value costs no more than the limit. */
export function exceededLimit(value: unknown, bytesMax: number = RESOURCE_BYTES_MAX): "size" | "depth" | undefined {
  let bytes = 0;
  const visit = (item: unknown, depth: number): "size" | "depth" | undefined => {
    if (typeof item !== "object" || item === null) {
      bytes += typeof item === "string" ? textBytes(item, bytesMax) : String(item).length;
      return bytes > bytesMax ? "size" : undefined;
    }
    if (depth >= RESOURCE_DEPTH_MAX) return "depth";
    if (ArrayBuffer.isView(item) && item.byteLength > bytesMax) return "size";
    const members = Array.isArray(item) ? (item as unknown[]) : Object.values(item);
    bytes += Math.max(2, members.length + 1);
    if (!Array.isArray(item)) for (const key of Object.keys(item)) bytes += textBytes(key, bytesMax) + 1;
    if (bytes > bytesMax) return "size";
    for (const member of members) {
      const exceeded = visit(member, depth + 1);
      if (exceeded) return exceeded;
    }
    return undefined;
  };
  return visit(value, 0);
}

export function isSourceKind(kind: unknown): boolean {
  return kind === "Secret" || kind === "ConfigMap";
}

const ENTRY_OVERHEAD_BYTES = 12;

/** At least what a Secret or a ConfigMap takes in the journal, and on its way to a host. */
export function sourceBytesOf({ data, binaryData, ...rest }: JsonObject): number {
  let bytes = encoder.encode(JSON.stringify(rest)).length;
  const maps = [
    [data, rest.kind === "Secret"],
    [binaryData, true],
  ];
  for (const [values, isEncoded] of maps) {
    for (const [key, value] of Object.entries(isJsonObject(values) ? values : {})) {
      const text = typeof value === "string" ? value : "";
      bytes += ENTRY_OVERHEAD_BYTES + key.length;
      bytes += isEncoded && isPlainBase64(text) ? (text.length / 4) * 3 : encoder.encode(text).length;
    }
  }
  return bytes;
}

/** As `checkSize`, by the limit of the object's kind. */
export function checkObjectSize(object: JsonObject, at: Field): boolean {
  if (!isSourceKind(object.kind)) return checkSize(object, at);
  const exceeded = exceededLimit(object, SOURCE_JSON_BYTES_MAX);
  if (exceeded === "depth") return checkSize(object, at, SOURCE_JSON_BYTES_MAX);
  // stringData may replace keys of data, so it counts only once it has been merged into that.
  const bytes = exceeded ? Infinity : sourceBytesOf({ ...object, stringData: undefined });
  if (bytes <= SOURCE_BYTES_MAX) return true;
  const limit = `Too long: its keys, values and metadata may not be more than ${SOURCE_BYTES_MAX / 1024} KiB`;
  // In the message, since kubectl shows no remedy.
  const annotations = valueAt(object, "metadata.annotations");
  const hasCopy = isJsonObject(annotations) && LAST_APPLIED_ANNOTATION in annotations;
  const copy = hasCopy ? ", and kubectl apply adds a copy of them unless it has --server-side" : "";
  at.report("FieldValueTooLong", undefined, limit + copy, "split it, or ship large data in the image or artifact");
  return false;
}

/** False, after reporting it, if the value is too large or too deep to look into. */
export function checkSize(value: unknown, at: Field, bytesMax?: number): boolean {
  const exceeded = exceededLimit(value, bytesMax);
  if (exceeded === "size") {
    const message = `Too long: may not be more than ${RESOURCE_BYTES_MAX / 1024} KiB as JSON`;
    const remedy = "shorten its annotations and values, or ship large data in the image or artifact";
    at.report("FieldValueTooLong", undefined, message, remedy);
  } else if (exceeded === "depth") {
    const message = `Too deep: may not be nested more than ${RESOURCE_DEPTH_MAX} levels`;
    at.report("FieldValueInvalid", undefined, message, "check the indentation and the brackets");
  }
  return exceeded === undefined;
}
