import type { z } from "zod";
import { getOwn, isJsonObject, setOwn, type JsonObject } from "./json.js";
import { PROBLEMS_MAX } from "./limits.js";
import type { Field } from "./problems.js";
import { schemaTree, type SchemaNode } from "./schema-tree.js";
import { closestSpelling, unknownFieldRemedy } from "./suggestions.js";

/** What an unknown field leads to: a problem, a warning or nothing. It is never kept. */
export type FieldValidation = "Strict" | "Warn" | "Ignore";

type NodeOf<Shape> = Extract<SchemaNode, { shape: Shape }>;

interface Walk {
  root: SchemaNode;
  fieldValidation: FieldValidation;
}

/**
 * Returns a copy of `value` that fits `schema`, and reports whatever did not. Unlike zod's own parse it always gives
 * a result, with stand-ins for bad values, so that the rules can add their problems in the same pass. It also reads
 * as Kubernetes does: null means absent, and `__proto__` is a key like any other.
 */
export function conform<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
  at: Field,
  fieldValidation: FieldValidation = "Strict",
): z.output<Schema> {
  const root = schemaTree(schema);
  return (read(root, value, at, { root, fieldValidation }) ?? standIn(root)) as z.output<Schema>;
}

function standIn(node: SchemaNode): unknown {
  if (node.shape === "list") return [];
  if (node.shape === "map") return {};
  if (node.shape === "scalar") return node.options?.[0] ?? (node.schema.type === "number" ? 0 : "");
  const needed = Object.entries(node.members).filter(([, member]) => !member.isOptional || member.makeDefault);
  return Object.fromEntries(needed.map(([key, member]) => [key, standIn(member)]));
}

/** Returns undefined after reporting a value that cannot be used. */
function read(node: SchemaNode, value: unknown, field: Field, walk: Walk): unknown {
  const at = node.note.secret ? field.secret() : field;
  let result: unknown;
  if (node.shape === "scalar") result = readScalar(node, value, at);
  else if (node.shape === "list") result = readList(node, value, at, walk);
  else if (!isJsonObject(value)) reportType(value, "object", at);
  else result = node.shape === "map" ? readMap(node, value, at, walk) : readObject(node, value, at, walk);
  if (result === undefined) markStandIn(at);
  return result;
}

function markStandIn(at: Field): void {
  if (!at.findings.isFull) at.findings.standIns.push(at.path);
}

function isUnset(node: SchemaNode, value: unknown): boolean {
  if (value === undefined || value === null) return true;
  if (value === "" && node.shape === "scalar" && node.options) return true;
  return node.note.zeroIsUnset === true && (value === 0 || value === "");
}

function readObject(node: NodeOf<"object">, object: JsonObject, at: Field, walk: Walk): JsonObject {
  const result: JsonObject = {};
  for (const key of Object.keys(object)) {
    const member = getOwn(node.members, key);
    const value = object[key];
    if (!member) {
      if (value !== undefined) reportUnknown(node, key, value, at, walk);
    } else if (!isUnset(member, value)) {
      const field = at.child(key);
      const kept = read(member, value, field, walk);
      if (kept !== undefined) result[key] = kept;
    }
  }
  for (const key in node.members) {
    const member = node.members[key];
    if (!member || result[key] !== undefined) continue;
    if (member.makeDefault) {
      result[key] = read(member, member.makeDefault(), at.child(key), walk);
    } else if (!member.isOptional) {
      at.child(key).required("", `add ${key}${member.shape === "scalar" ? choices(member) : ""}`);
      markStandIn(at.child(key));
      result[key] = standIn(member);
    }
  }
  return result;
}

function choices({ options }: NodeOf<"scalar">): string {
  return options ? `: one of ${options.join(", ")}` : "";
}

function reportUnknown(node: NodeOf<"object">, key: string, value: unknown, at: Field, walk: Walk): void {
  const { findings } = at;
  if (walk.fieldValidation === "Ignore" || findings.unknownFields.length > PROBLEMS_MAX) return;
  const field = at.child(key);
  const message = `unknown field "${field.name}"`;
  findings.unknownFields.push(field.name);
  if (walk.fieldValidation === "Warn") return field.warn(message);
  const siblings = Object.keys(node.members).filter((name) => !node.members[name]?.note.refused);
  // What stands under a misplaced key may be a secret, whatever the schema says of this place.
  field.secret().report("UnknownField", value, message, unknownFieldRemedy(walk.root, at.path, key, siblings));
}

function readMap(node: NodeOf<"map">, map: JsonObject, at: Field, walk: Walk): JsonObject {
  const result: JsonObject = {};
  for (const key of Object.keys(map)) {
    const value = map[key];
    if (value === null && node.note.narrows)
      at.entry(key).invalid(value, "must not be null", "give it a value, or leave the key out");
    const kept = value === null || value === undefined ? undefined : read(node.value, value, at.entry(key), walk);
    if (kept !== undefined) setOwn(result, key, kept);
  }
  return result;
}

function readList(node: NodeOf<"list">, list: unknown, at: Field, walk: Walk): unknown[] | undefined {
  if (!Array.isArray(list)) return void reportType(list, "array", at);
  if (list.length > node.lengthMax) return void at.tooMany(list.length, node.lengthMax);
  if (list.length < node.lengthMin) return void at.required("must not be empty", "add an entry");
  return list.map((item, index) => read(node.item, item, at.child(index), walk) ?? standIn(node.item));
}

function readScalar(node: NodeOf<"scalar">, written: unknown, at: Field): unknown {
  const { schema, options, note } = node;
  // MessagePack carries a large whole number as a bigint.
  const value = typeof written === "bigint" ? Number(written) : written;
  if (schema.type === "string" && !note.expected && typeof value === "string") return value;
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  if (note.refused) {
    at.forbidden(undefined, note.refused.reason, note.refused.remedy);
  } else if (options) {
    const spelling = closestSpelling(String(typeof value === "string" ? value : ""), options.map(String));
    at.notSupported(value, options, spelling ? `did you mean ${spelling}?` : "use one of those");
  } else if (note.expected) {
    at.invalid(value, `must be ${note.expected}`, "write it in that form");
  } else if (issue?.code === "too_big" || issue?.code === "too_small") {
    const { minValue, maxValue } = schema as z.ZodNumber;
    const bound =
      issue.code === "too_big" ? `less than or equal to ${maxValue}` : `greater than or equal to ${minValue}`;
    at.invalid(value, `${at.name} in body should be ${bound}`, `use a number from ${minValue} to ${maxValue}`);
  } else if (issue?.code === "invalid_value") {
    at.notSupported(value, issue.values, `use ${issue.values.join(" or ")}`);
  } else {
    reportType(value, schema.type === "number" ? "integer" : schema.type, at);
  }
  return undefined;
}

function jsonType(value: unknown): string {
  if (value === null || value === undefined) return "null";
  return Array.isArray(value) ? "array" : Number.isInteger(value) ? "integer" : typeof value;
}

function typeRemedy(value: unknown, wanted: string, at: Field): string {
  const isScalar = typeof value !== "object";
  if (wanted === "string" && typeof value === "boolean")
    return "put it in quotes: YAML reads yes, no, on, off, y and n as true or false";
  if (wanted === "string" && isScalar) return `put ${at.show(value)} in quotes`;
  if (wanted === "array") return 'write a list: begin each entry with "- "';
  if (wanted === "object")
    return Array.isArray(value) ? 'write keys and values, without "- "' : "write keys and values, indented under it";
  const isQuoted = typeof value === "string" && /^(-?\d+|true|false)$/i.test(value);
  const form = wanted === "integer" ? "a whole number" : wanted === "boolean" ? "true or false" : "a text";
  return `write ${form}${isQuoted ? ", without quotes," : ""} in place of ${at.show(value)}`;
}

function reportType(value: unknown, wanted: string, at: Field): void {
  const actual = jsonType(value);
  const message = `Invalid value: "${actual}": ${at.name || "the object"} in body must be of type ${wanted}: "${actual}"`;
  at.report("FieldValueTypeInvalid", value, message, typeRemedy(value, wanted, at));
}
