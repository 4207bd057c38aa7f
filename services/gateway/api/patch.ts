import {
  applyJsonPatch,
  applyMergePatch,
  exceededLimit,
  RESOURCE_BYTES_MAX,
  RESOURCE_DEPTH_MAX,
  isJsonObject,
  isSourceKind,
  SOURCE_JSON_BYTES_MAX,
  LAST_APPLIED_ANNOTATION,
  type JsonObject,
  type Resource,
} from "../../../protocol/resources/index.js";
import { ApiError, badRequest } from "../http/status.js";
import { mediaTypeOf, metadataIn, parseJson, parseYaml, requireObject, unsupportedMediaType } from "./body.js";
import type { Call } from "./call.js";
import { fieldsOf, ownablePart, readOwners, withoutAbandoned } from "./managed-fields.js";
import { managerOf, type Draft } from "./ownership.js";

const JSON_PATCH = "application/json-patch+json";
const MERGE_PATCH = "application/merge-patch+json";
const STRATEGIC_PATCH = "application/strategic-merge-patch+json";
const APPLY_PATCH = "application/apply-patch+yaml";
export const PATCH_TYPES = [JSON_PATCH, MERGE_PATCH, APPLY_PATCH];

export interface Patch {
  edit(live: Resource | JsonObject): Draft;
  /** Only server-side apply creates. */
  ifAbsent?(): Draft;
}

function jsonPatch(operations: unknown): Patch {
  return {
    edit(live) {
      const result = applyJsonPatch(live, operations);
      if (!result.ok)
        throw result.reason === "malformed" ? badRequest(result.message) : new ApiError(422, "Invalid", result.message);
      const object = requireObject(result.value);
      const namesVersion = (operations as JsonObject[]).some(
        ({ path }) => path === "/metadata/resourceVersion" || path === "/metadata" || path === "",
      );
      return { object, isJsonPatch: true, basedOn: namesVersion ? metadataIn(object).resourceVersion : undefined };
    },
  };
}

function mergePatch(patch: JsonObject): Patch {
  return {
    edit: (live) => ({
      object: applyMergePatch(live, patch) as JsonObject,
      basedOn: metadataIn(patch).resourceVersion,
    }),
  };
}

/** Apart from owners, the core kinds here hold no merged lists, so without its directives it is a merge patch. */
function withoutDirectives(patch: JsonObject): JsonObject {
  const members = Object.entries(patch).filter(([key]) => !key.startsWith("$setElementOrder/"));
  const directive = members.find(([key]) => key.startsWith("$"));
  if (directive) throw badRequest("a strategic merge patch may hold no $ directive here: send a merge patch");
  return Object.fromEntries(
    members.map(([key, value]) => [key, isJsonObject(value) ? withoutDirectives(value) : value]),
  );
}

/** Owners merge by uid. Were the list replaced, an object could lose the owner that keeps it. */
function strategicPatch(patch: JsonObject): Patch {
  const { ownerReferences: changes, ...metadata } = metadataIn(patch);
  if (!Array.isArray(changes) || !changes.every(isJsonObject)) return mergePatch(withoutDirectives(patch));
  return {
    edit(live) {
      const stored = (metadataIn(live).ownerReferences ?? []) as JsonObject[];
      const owners = new Map(stored.map((owner): [unknown, unknown] => [owner.uid, owner]));
      for (const change of changes) {
        if (change.$patch === "delete") owners.delete(change.uid);
        else owners.set(change.uid, applyMergePatch(owners.get(change.uid), withoutDirectives(change)));
      }
      const whole = { ...patch, metadata: { ...metadata, ownerReferences: [...owners.values()] } };
      return mergePatch(withoutDirectives(whole)).edit(live);
    },
  };
}

function applyPatch(call: Call, applied: JsonObject): Patch {
  const manager = managerOf(call, "Apply");
  const basedOn = metadataIn(applied).resourceVersion;
  const { stringData, ...ownable } = ownablePart(applied);
  const fields = fieldsOf(stringData, ["data"], fieldsOf(ownable));
  return {
    ifAbsent: () => ({ object: applied, applied, basedOn }),
    edit(live) {
      const { managedFields, annotations } = metadataIn(live);
      let object = applyMergePatch(withoutAbandoned(live, readOwners(managedFields), manager, fields), applied);
      // Kept in step, so that a later client-side apply removes the right fields.
      if (manager.manager === "kubectl" && isJsonObject(annotations) && annotations[LAST_APPLIED_ANNOTATION]) {
        object = applyMergePatch(object, {
          metadata: { annotations: { [LAST_APPLIED_ANNOTATION]: `${JSON.stringify(applied)}\n` } },
        });
      }
      return { object: object as JsonObject, applied, basedOn };
    },
  };
}

function bounded({ kind }: Call, value: unknown): JsonObject {
  const bytesMax = isSourceKind(kind.kind) ? SOURCE_JSON_BYTES_MAX : RESOURCE_BYTES_MAX;
  if (!exceededLimit(value, bytesMax)) return requireObject(value);
  const limits = `${bytesMax / 1024} KiB as JSON, nested at most ${RESOURCE_DEPTH_MAX} levels`;
  throw new ApiError(422, "Invalid", `the patch is too large or too deep: an object may have ${limits}`);
}

export function patchIn(call: Call): Patch {
  const type = mediaTypeOf(call);
  if (type === JSON_PATCH) return jsonPatch(parseJson(call.body));
  if (type === MERGE_PATCH) return mergePatch(requireObject(parseJson(call.body)));
  if (type === APPLY_PATCH) return applyPatch(call, bounded(call, parseYaml(call.body)));
  // For Agones' kinds it is refused, as in Agones: a caller who expects containers to merge by name would lose some.
  if (type !== STRATEGIC_PATCH || call.kind.group !== "") throw unsupportedMediaType(PATCH_TYPES);
  return strategicPatch(bounded(call, parseJson(call.body)));
}
