import {
  canonicalJson,
  CHANGE_PLAN_ANNOTATION,
  createApplyPatch,
  exceededLimit,
  findKind,
  isJsonObject,
  LAST_APPLIED_ANNOTATION,
  mapValues,
  type JsonObject,
} from "../../../protocol/resources/index.js";
import { hasStatus, type Api, type RequestOptions } from "../../lib/api-client/api.js";
import type { AcceptedManifest } from "./manifests.js";
import type { ApiObject } from "./output.js";
import { pathOf } from "./targets.js";

export interface Applied {
  outcome: "created" | "configured" | "unchanged";
  object: ApiObject;
}

const CONFLICT_RETRIES_MAX = 3;

/** Creates the object, or sends the three-way merge that `kubectl apply` would. */
export async function applyOne(
  api: Api,
  manifest: AcceptedManifest,
  query?: RequestOptions["query"],
): Promise<Applied> {
  for (let attempt = 0; ; attempt++) {
    try {
      return await write(api, manifest, query);
    } catch (error) {
      // Someone else created or changed it between our read and our write.
      const isRace = hasStatus(error, 409) && error.status.reason !== "NotApplicable";
      if (!isRace || attempt === CONFLICT_RETRIES_MAX) throw error;
    }
  }
}

async function write(api: Api, manifest: AcceptedManifest, query?: RequestOptions["query"]): Promise<Applied> {
  const kind = findKind(manifest.kind);
  const { name, namespace: ownNamespace } = manifest.resource.metadata;
  const namespace = kind.namespaced ? ownNamespace || api.namespace : undefined;
  const written = writtenPart(manifest, namespace);
  const isNamed = name !== "" && kind.verbs.includes("get");
  const wanted = isNamed ? withLastApplied(written) : written;
  const path = pathOf(kind, namespace, name);
  const live = isNamed ? await api.find<ApiObject>(path) : undefined;
  if (!live) {
    return { outcome: "created", object: await api.request("POST", pathOf(kind, namespace), { body: wanted, query }) };
  }
  const patch = createApplyPatch(lastAppliedOf(live), wanted, live);
  // Even an empty patch is sent: whether a write is allowed, as it is not during a deletion, is the cluster's to say.
  // After an undo a fleet runs other values than its ConfigMap has. Applying them releases them, as it does a template.
  const release = manifest.kind === "ConfigMap" ? "true" : undefined;
  const object = await api.mergePatch<ApiObject>(path, patch, { ...query, release });
  return { outcome: writableFieldsOf(object) === writableFieldsOf(live) ? "unchanged" : "configured", object };
}

/** Leaves out what the cluster wrote, so that a saved `get -o yaml` neither conflicts nor moves a server's state. */
function writtenPart(manifest: AcceptedManifest, namespace: string | undefined): JsonObject {
  const { status, metadata, ...written } = manifest.written;
  const { name, generateName, labels, annotations, ownerReferences } = isJsonObject(metadata) ? metadata : {};
  const { [LAST_APPLIED_ANNOTATION]: lastApplied, ...ownAnnotations } = isJsonObject(annotations) ? annotations : {};
  return {
    ...written,
    // The cluster keeps only `data`, so only a key of `data` can later be removed.
    ...(manifest.kind === "Secret" && { data: manifest.resource.data, stringData: undefined }),
    apiVersion: manifest.resource.apiVersion,
    metadata: { name, generateName, namespace, labels, annotations: ownAnnotations, ownerReferences },
  };
}

function withLastApplied(written: JsonObject): JsonObject {
  // The merge needs only the keys, and an annotation is no place for a secret, nor for a second copy of a large file.
  const keepsOnlyKeys = written.kind === "Secret" || (written.kind === "ConfigMap" && exceededLimit(written));
  const recorded = { ...written };
  for (const field of keepsOnlyKeys ? ["data", "binaryData"] : [])
    if (isJsonObject(written[field])) recorded[field] = mapValues(written[field], () => "");
  const metadata = written.metadata as { annotations: JsonObject };
  const annotations = { ...metadata.annotations, [LAST_APPLIED_ANNOTATION]: `${canonicalJson(recorded)}\n` };
  return { ...written, metadata: { ...metadata, annotations } };
}

function lastAppliedOf({ metadata }: ApiObject): unknown {
  try {
    return JSON.parse(metadata.annotations?.[LAST_APPLIED_ANNOTATION] ?? "{}");
  } catch {
    // As if it had never been applied: nothing is removed.
    return {};
  }
}

/** What a user can write, without the notes that applying itself leaves. */
function writableFieldsOf({ metadata, status, ...fields }: ApiObject & { status?: unknown }): string {
  const notes = { [LAST_APPLIED_ANNOTATION]: undefined, [CHANGE_PLAN_ANNOTATION]: undefined };
  return canonicalJson([fields, metadata.labels ?? {}, { ...metadata.annotations, ...notes }]);
}
