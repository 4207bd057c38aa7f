export type JsonObject = Record<string, unknown>;

/** Not a Date, a Set or bytes, which MessagePack can carry: read as an empty object, they would match any server. */
export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === "object" && Object.prototype.toString.call(value) === "[object Object]";
}

/** Reads a key that a user chose: `constructor` is found only if it was put there. */
export function getOwn<Value>(object: Readonly<Record<string, Value>> | undefined, key: string): Value | undefined {
  return object !== undefined && Object.hasOwn(object, key) ? object[key] : undefined;
}

/** The value at a dotted path such as `spec.ports.0.name`, or undefined. */
export function valueAt(root: unknown, path: string): unknown {
  const step = (at: unknown, key: string): unknown =>
    typeof at === "object" && at !== null ? getOwn(at as JsonObject, key) : undefined;
  return path.split(".").reduce(step, root);
}

/** Writes a key that a user chose: `__proto__` is just a key. */
export function setOwn<Value>(object: Record<string, Value>, key: string, value: NoInfer<Value>): void {
  if (key !== "__proto__") object[key] = value;
  else Object.defineProperty(object, key, { value, writable: true, enumerable: true, configurable: true });
}

export function mapValues<From, To>(
  object: Record<string, From>,
  map: (value: From, key: string) => To,
): Record<string, To> {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, map(value, key)]));
}

/** JSON with sorted keys: equal for equal values. */
export function canonicalJson(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(",")}]`;
  if (!isJsonObject(value)) return JSON.stringify(value) ?? "null";
  const keys = Object.keys(value).filter((key) => value[key] !== undefined);
  const members = keys.sort().map((key) => `${JSON.stringify(key)}:${canonicalJson(value[key])}`);
  return `{${members.join(",")}}`;
}

export function deepFreeze<Value>(value: Value): Value {
  if (typeof value === "object" && value !== null) Object.values(Object.freeze(value)).forEach(deepFreeze);
  return value;
}
