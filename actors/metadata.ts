import type { ApiCreate, ApiUpdate } from "../protocol/messages/index.js";
import type { StoredMeta } from "../protocol/records/index.js";

/** Deep equality of plain data, where an absent field equals an undefined one. */
export function isSame(left: unknown, right: unknown): boolean {
  if (left === right) return true;
  if (typeof left !== "object" || typeof right !== "object" || left === null || right === null) return false;
  if (Array.isArray(left) !== Array.isArray(right)) return false;
  const [leftFields, rightFields] = [left as Record<string, unknown>, right as Record<string, unknown>];
  for (const key of Object.keys(left)) if (!isSame(leftFields[key], rightFields[key])) return false;
  return Object.keys(right).every((key) => Object.hasOwn(left, key) || rightFields[key] === undefined);
}

/** `next`, or the very object `previous` if they are equal: a shard writes only what is a new object. */
export function keepIfSame<Value>(previous: Value, next: Value): Value {
  return isSame(previous, next) ? previous : next;
}

export function createdMeta({ uid, generateName, meta }: ApiCreate, now: number): StoredMeta {
  return { ...meta, uid, generateName, createdAt: now, generation: 1 };
}

/** The metadata and spec after a write. Each stays the same object if the write does not change it. */
export function afterUpdate<Spec>(
  current: { meta: StoredMeta; spec: Spec },
  write: Pick<ApiUpdate<Spec>, "meta" | "spec">,
): { meta: StoredMeta; spec: Spec } {
  const spec = keepIfSame(current.spec, write.spec);
  const { uid, createdAt, deletedAt, generateName } = current.meta;
  const generation = current.meta.generation + (spec === current.spec ? 0 : 1);
  const meta = { ...write.meta, uid, createdAt, deletedAt, generateName, generation };
  return { meta: keepIfSame(current.meta, meta), spec };
}
