import type { StoredMeta } from "../records/index.js";
import type { ObjectMeta } from "../resources/index.js";
import { type Address } from "../addresses.js";

/** RFC 3339 to the second, as Kubernetes writes times. */
export function timestampOf(milliseconds: number): string {
  return `${new Date(milliseconds).toISOString().slice(0, 19)}Z`;
}

export function metadataOf(record: Address & { version: number; data: { meta: StoredMeta } }): ObjectMeta {
  const { uid, createdAt, deletedAt, generation, generateName, ...written } = record.data.meta;
  return {
    name: record.name,
    generateName,
    namespace: record.namespace || undefined,
    uid,
    resourceVersion: String(record.version),
    generation,
    creationTimestamp: timestampOf(createdAt),
    deletionTimestamp: deletedAt === undefined ? undefined : timestampOf(deletedAt),
    ...written,
  };
}
