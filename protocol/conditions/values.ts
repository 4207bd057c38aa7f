import { getOwn, isJsonObject } from "../resources/json.js";

/** What the operators and functions of a condition do. Nothing is coerced: a wrong type is an error. */

type Spend = (steps?: number) => void;

const CHARACTERS_PER_STEP = 64;
const DECIMAL = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i;

function kindOf(value: unknown): string {
  if (value === undefined) return "a missing field";
  if (value === null) return "nil";
  if (Array.isArray(value)) return "a list";
  return { string: "text", number: "a number", boolean: "a boolean" }[typeof value as string] ?? "an object";
}

function mismatch(user: string, wanted: string, ...values: unknown[]): never {
  throw new Error(`${user} needs ${wanted}, not ${values.map(kindOf).join(" and ")}`);
}

export function needBoolean(user: string, value: unknown): boolean {
  return typeof value === "boolean" ? value : mismatch(user, "true or false", value);
}

function needNumber(user: string, value: unknown): number {
  return typeof value === "number" ? value : mismatch(user, "a number", value);
}

export function needList(user: string, value: unknown): unknown[] {
  return Array.isArray(value) ? value : mismatch(user, "a list", value);
}

/** The steps that it takes to go through a value once, without what it contains. */
export function sizeInSteps(value: unknown): number {
  if (typeof value === "string") return Math.floor(value.length / CHARACTERS_PER_STEP);
  return isJsonObject(value) ? Object.keys(value).length : 0;
}

/** A number as JSON and Prometheus write it, NaN and the infinities included. */
export function parseNumber(text: string): number | undefined {
  if (text.length > CHARACTERS_PER_STEP) return undefined;
  if (/^[+-]?inf(?:inity)?$/i.test(text)) return text.startsWith("-") ? -Infinity : Infinity;
  return DECIMAL.test(text) || /^nan$/i.test(text) ? Number(text) : undefined;
}

function asNumber(user: string, value: unknown): number {
  const number = typeof value === "string" ? parseNumber(value.trim()) : value;
  return typeof number === "number" ? number : mismatch(user, "a number, or text that spells one", value);
}

/** A missing field is undefined, so that `default` can stand in for it. A missing item of a list is an error. */
export function member(container: unknown, key: unknown): unknown {
  if (isJsonObject(container) && typeof key === "string") return getOwn(container, key);
  if (typeof key === "string") return mismatch(`.${key.slice(0, CHARACTERS_PER_STEP)}`, "an object", container);
  const index = needNumber("an index", key);
  const list = needList(`[${index}]`, container);
  if (Number.isInteger(index) && index < list.length && index >= -list.length) return list.at(index);
  throw new Error(`index ${index} is out of range: the list has ${list.length} items`);
}

/** Anything may be tested for nil. Other unlike values are never equal, so a gate that compared them could not fail. */
function areComparable(left: unknown, right: unknown): boolean {
  return left === null || right === null || (left !== undefined && kindOf(left) === kindOf(right));
}

function equals(left: unknown, right: unknown, spend: Spend): boolean {
  if (!areComparable(left, right)) mismatch("a comparison", "two values of one type", left, right);
  spend(1 + sizeInSteps(left) + sizeInSteps(right));
  if (Array.isArray(left) && Array.isArray(right)) {
    // The items come first, so that lists of unlike types are an error whatever their lengths.
    const agree = left.every((item, index) => index >= right.length || equals(item, right[index], spend));
    return agree && left.length === right.length;
  }
  if (!isJsonObject(left) || !isJsonObject(right)) return (left ?? null) === (right ?? null);
  const keys = Object.keys(left);
  return (
    keys.length === Object.keys(right).length &&
    keys.every((key) => Object.hasOwn(right, key) && equals(left[key], right[key], spend))
  );
}

/** A list may mix types, as long as the item could be in it. */
function isIn(item: unknown, list: unknown, spend: Spend): boolean {
  const items = needList("in", list);
  spend(items.length);
  const comparable = items.filter((each) => areComparable(item, each));
  if (items.length > 0 && comparable.length === 0) mismatch("in", "an item of the list's type", item, items[0]);
  return comparable.some((each) => equals(item, each, spend));
}

type Operator = (left: unknown, right: unknown, spend: Spend) => unknown;

function arithmetic(sign: string, apply: (left: number, right: number) => number): [string, Operator] {
  return [sign, (left, right) => apply(needNumber(sign, left), needNumber(sign, right))];
}

function comparison(
  sign: string,
  apply: (left: number | string, right: number | string) => boolean,
): [string, Operator] {
  const operator: Operator = (left, right, spend) => {
    if (typeof left === "number" && typeof right === "number") return apply(left, right);
    if (typeof left !== "string" || typeof right !== "string") mismatch(sign, "two numbers or two texts", left, right);
    spend(sizeInSteps(left));
    return apply(left, right);
  };
  return [sign, operator];
}

/** `&&` and `||` are not here: they may skip their right side. */
export const BINARY_OPERATORS: ReadonlyMap<string, Operator> = new Map<string, Operator>([
  arithmetic("+", (left, right) => left + right),
  arithmetic("-", (left, right) => left - right),
  arithmetic("*", (left, right) => left * right),
  arithmetic("/", (left, right) => left / right),
  arithmetic("%", (left, right) => left % right),
  comparison("<", (left, right) => left < right),
  comparison("<=", (left, right) => left <= right),
  comparison(">", (left, right) => left > right),
  comparison(">=", (left, right) => left >= right),
  ["==", equals],
  ["!=", (left, right, spend) => !equals(left, right, spend)],
  ["in", isIn],
]);

export const UNARY_OPERATORS: ReadonlyMap<string, (value: unknown) => unknown> = new Map<
  string,
  (value: unknown) => unknown
>([
  ["!", (value) => !needBoolean("!", value)],
  ["not", (value) => !needBoolean("not", value)],
  ["-", (value) => -needNumber("-", value)],
  ["+", (value) => needNumber("+", value)],
]);

function lengthOf(value: unknown): number {
  if (typeof value === "string" || Array.isArray(value)) return value.length;
  return isJsonObject(value) ? Object.keys(value).length : mismatch("len", "a list, an object or text", value);
}

type Builtin = (...values: unknown[]) => unknown;

/** Each takes exactly as many arguments as it declares. */
export const FUNCTIONS: ReadonlyMap<string, Builtin> = new Map<string, Builtin>([
  ["len", lengthOf],
  ["asInt", (value) => Math.trunc(asNumber("asInt", value))],
  ["asFloat", (value) => asNumber("asFloat", value)],
  ["isNaN", (value) => Number.isNaN(needNumber("isNaN", value))],
  ["isInf", (value) => Math.abs(needNumber("isInf", value)) === Infinity],
  ["isNil", (value) => (value ?? null) === null],
  ["default", (value, fallback) => value ?? fallback],
]);
