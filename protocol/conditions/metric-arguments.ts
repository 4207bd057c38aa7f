import { isJsonObject, mapValues } from "../resources/json.js";
import { conditionError } from "./conditions.js";

const PLACEHOLDER = /\{\{\s*args\.([^\s{}]+)\s*\}\}/;
const PLACEHOLDERS = new RegExp(PLACEHOLDER, "g");

/** Such a value can be judged only in a run, once its arguments are filled in. */
export function hasArgument(value: string | number | undefined): boolean {
  return typeof value === "string" && PLACEHOLDER.test(value);
}

/** Replaces `{{args.NAME}}` in every text of a value. */
export function withArguments<Value>(value: Value, valueOf: (name: string) => string): Value {
  if (typeof value === "string") return value.replace(PLACEHOLDERS, (_, name: string) => valueOf(name)) as Value;
  if (Array.isArray(value)) return value.map((item: unknown) => withArguments(item, valueOf)) as Value;
  return isJsonObject(value) ? (mapValues(value, (field) => withArguments(field, valueOf)) as Value) : value;
}

/** The name in each `{{args.NAME}}` of a value, repeats included. */
export function argumentsIn(value: unknown): string[] {
  const names: string[] = [];
  withArguments(value, (name) => {
    names.push(name);
    return "";
  });
  return names;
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
