import { isJsonObject, mapValues } from "../resources/json.js";
import { conditionError } from "./conditions.js";

const PLACEHOLDER = /\{\{\s*args\.([^\s{}]+)\s*\}\}/;
const PLACEHOLDERS = new RegExp(PLACEHOLDER, "g");

/** Replaces `{{args.NAME}}` in every text of a value, in one pass: an argument's own braces stay text. */
export function withArguments<Value>(value: Value, valueOf: (name: string) => string): Value {
  if (typeof value === "string") return value.replace(PLACEHOLDERS, (_, name: string) => valueOf(name)) as Value;
  if (Array.isArray(value)) return value.map((item: unknown) => withArguments(item, valueOf)) as Value;
  return isJsonObject(value) ? (mapValues(value, (field) => withArguments(field, valueOf)) as Value) : value;
}

/** What a condition may turn into: each of its first few arguments may stand for an operand or for an operator. */
function possibleConditions(condition: string, choicesLeft: number = 4): string[] {
  if (choicesLeft === 0 || !PLACEHOLDER.test(condition)) return [condition.replace(PLACEHOLDERS, "result")];
  return ["result", "=="].flatMap((text) => possibleConditions(condition.replace(PLACEHOLDER, text), choicesLeft - 1));
}

/** What is wrong with a template's condition whatever its arguments, or undefined. */
export function conditionTemplateError(condition: string): string | undefined {
  const errors = possibleConditions(condition).map(conditionError);
  return errors.includes(undefined) ? undefined : errors[0];
}
