import { RESOURCE_BYTES_MAX, RESOURCE_DEPTH_MAX } from "./limits.js";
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

/** False, after reporting it, if the value is too large or too deep to look into. */
export function checkSize(value: unknown, at: Field): boolean {
  const exceeded = exceededLimit(value);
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
