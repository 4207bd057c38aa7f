import { isJsonObject, valueAt, type JsonObject } from "./json.js";
import type { KindName, Resource } from "./resource.js";

const SERVER_FIELDS = ["spec.lifetime", "spec.artifact", "spec.collect", "spec.health.initialDelaySeconds"];
const TEMPLATE_FIELDS = SERVER_FIELDS.map((field) => `spec.template.${field}`);
const FLEET_FIELDS = [
  ...["recreate", "blueGreen", "canary"].map((block) => `spec.strategy.${block}`),
  ...["paused", "restartAt", "rollbackWindow", "revisionHistoryLimit"].map((field) => `spec.${field}`),
  ...["progressDeadlineSeconds", "progressDeadlineAbort"].map((field) => `spec.${field}`),
];

/** Where each kind has its Pod template, and the fields that Agones' Go types cannot carry. */
const LOSSES: Partial<Record<KindName, { pod: string; fields: string[] }>> = {
  GameServer: { pod: "spec.template", fields: SERVER_FIELDS },
  GameServerSet: { pod: "spec.template.spec.template", fields: TEMPLATE_FIELDS },
  Fleet: { pod: "spec.template.spec.template", fields: [...TEMPLATE_FIELDS, ...FLEET_FIELDS] },
};

function withValue(object: unknown, [key, ...rest]: string[], value: unknown): unknown {
  if (key === undefined) return value;
  const parent = object ?? {};
  return isJsonObject(parent) ? { ...parent, [key]: withValue(parent[key], rest, value) } : parent;
}

/** Go adds a null `creationTimestamp` to the Pod template of an object that it has read; Stadion never serves one. */
export function isFromGoClient(object: JsonObject, { kind }: Resource): boolean {
  const pod = LOSSES[kind]?.pod;
  if (pod === undefined || !valueAt(object, "metadata.resourceVersion")) return false;
  return valueAt(object, `${pod}.metadata.creationTimestamp`) === null;
}

/**
 * Agones' Go client drops the fields that it does not know, so reading a Fleet and writing it back with more replicas
 * would take away its artifact and its release settings. Such a write gets the stored values back.
 */
export function withFieldsUnknownToClient(object: JsonObject, previous: Resource): JsonObject {
  const fields = LOSSES[previous.kind]?.fields;
  if (!fields || !isFromGoClient(object, previous)) return object;
  let restored = object;
  for (const field of fields) {
    const stored = valueAt(previous, field);
    // Go knows initialDelaySeconds, and loses only a 0.
    const isLost = field.endsWith("initialDelaySeconds") ? stored === 0 : stored !== undefined;
    if (isLost && valueAt(object, field) === undefined)
      restored = withValue(restored, field.split("."), stored) as JsonObject;
  }
  return restored;
}
