import { isJsonObject, mapValues } from "../resources/json.js";

const PLACEHOLDER = /\{\{\s*args\.([^\s{}]+)\s*\}\}/;
const PLACEHOLDERS = new RegExp(PLACEHOLDER, "g");

export function hasPlaceholder(value: unknown): value is string {
  return typeof value === "string" && PLACEHOLDER.test(value);
}

/** Replaces `{{args.NAME}}` in every text of a value, in one pass: an argument's own braces stay text. */
export function withArguments<Value>(value: Value, valueOf: (name: string) => string): Value {
  if (typeof value === "string") return value.replace(PLACEHOLDERS, (_, name: string) => valueOf(name)) as Value;
  if (Array.isArray(value)) return value.map((item: unknown) => withArguments(item, valueOf)) as Value;
  return isJsonObject(value) ? (mapValues(value, (field) => withArguments(field, valueOf)) as Value) : value;
}

/** What a condition may turn into: each of its first few arguments may stand for an operand or for an operator. */
export function possibleConditions(condition: string, choicesLeft: number = 4): string[] {
  if (choicesLeft === 0 || !PLACEHOLDER.test(condition)) return [condition.replace(PLACEHOLDERS, "result")];
  return ["result", "=="].flatMap((text) => possibleConditions(condition.replace(PLACEHOLDER, text), choicesLeft - 1));
}
