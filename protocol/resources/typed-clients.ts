import { isJsonObject, valueAt, type JsonObject } from "./json.js";
import type { KindName, Resource } from "./resource.js";

const SERVER_FIELDS = ["lifetime", "artifact", "collect", "probe", "onAllocate", "health.initialDelaySeconds"].map(
  (field) => `spec.${field}`,
);
const TEMPLATE_FIELDS = SERVER_FIELDS.map((field) => `spec.template.${field}`);
const FLEET_FIELDS = [
  ...["recreate", "blueGreen", "canary"].map((block) => `spec.strategy.${block}`),
  ...["paused", "restartAt", "rollbackWindow", "revisionHistoryLimit"].map((field) => `spec.${field}`),
  ...["progressDeadlineSeconds", "progressDeadlineAbort"].map((field) => `spec.${field}`),
];

/** Where each kind has its Pod template, and the fields that Agones' Go types cannot carry. */
const LOSSES: Partial<Record<KindName, { pod?: string; fields: string[] }>> = {
  GameServer: { pod: "spec.template", fields: SERVER_FIELDS },
  GameServerSet: { pod: "spec.template.spec.template", fields: TEMPLATE_FIELDS },
  Fleet: { pod: "spec.template.spec.template", fields: [...TEMPLATE_FIELDS, ...FLEET_FIELDS] },
  FleetAutoscaler: { fields: ["spec.scaleDownDelaySeconds"] },
};

function withValue(object: unknown, [key, ...rest]: string[], value: unknown): unknown {
  if (key === undefined) return value;
  const parent = object ?? {};
  return isJsonObject(parent) ? { ...parent, [key]: withValue(parent[key], rest, value) } : parent;
}

/** Go writes a struct even if it is empty. */
function hasGoStructs(pod: unknown): boolean {
  if (!isJsonObject(pod) || !isJsonObject(pod.metadata)) return false;
  const containers = valueAt(pod, "spec.containers");
  return Array.isArray(containers) && containers.every((each) => isJsonObject(each) && isJsonObject(each.resources));
}

/**
 * Before Agones 1.57, Go adds a null `creationTimestamp` to the Pod template of an object that it has read; Stadion never
 * serves one. Later clients are known by the status that they send back, which has lost Stadion's fields too.
 */
export function isFromGoClient(object: JsonObject, previous: Resource): boolean {
  const losses = LOSSES[previous.kind];
  if (!losses || !valueAt(object, "metadata.resourceVersion")) return false;
  const pod = losses.pod && valueAt(object, losses.pod);
  if (isJsonObject(pod) && valueAt(pod, "metadata.creationTimestamp") === null) return true;
  const { status } = object;
  if (!isJsonObject(status)) return false;
  if (previous.kind === "FleetAutoscaler") return previous.status?.reason !== undefined && status.reason === undefined;
  // The others may have no such field, but nobody can mean to remove anything from their templates, which are fixed.
  return hasGoStructs(pod) && (previous.kind !== "Fleet" || status.phase === undefined);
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
