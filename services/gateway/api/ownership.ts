import {
  exceededLimit,
  isSourceKind,
  RESOURCE_BYTES_MAX,
  sourceBytesOf,
  STORED_SOURCE_BYTES_MAX,
  type JsonObject,
  type Resource,
} from "../../../protocol/resources/index.js";
import { timestampOf } from "../../../protocol/views/metadata.js";
import { counted } from "../../../protocol/words.js";
import { ApiError, badRequest } from "../http/status.js";
import { metadataIn } from "./body.js";
import { flagOf, type Call } from "./call.js";
import {
  conflictsOf,
  fieldsOf,
  ownablePart,
  ownersAfter,
  readOwners,
  writeOwners,
  type FieldConflict,
  type Manager,
} from "./managed-fields.js";

const MANAGER_LENGTH_MAX = 128;

export function managerOf(call: Call, operation: Manager["operation"], subresource?: string): Manager {
  const { query, request, kind } = call;
  const named = query.get("fieldManager") ?? "";
  if (named.length > MANAGER_LENGTH_MAX)
    throw badRequest(`fieldManager may have at most ${MANAGER_LENGTH_MAX} characters`);
  if (!named && operation === "Apply") throw badRequest("fieldManager is required for apply: add ?fieldManager=NAME");
  const manager = named || request.headers["user-agent"]?.split("/")[0]?.slice(0, MANAGER_LENGTH_MAX) || "unknown";
  const time = timestampOf(Date.now());
  return { manager, operation, apiVersion: kind.apiVersion, time, ...(subresource && { subresource }) };
}

function applyConflict(conflicts: FieldConflict[]): ApiError {
  const causes = conflicts.map(({ owner: { manager, subresource }, field }) => {
    const message = `conflict with ${JSON.stringify(manager)}${subresource ? ` with subresource "${subresource}"` : ""}`;
    return { reason: "FieldManagerConflict", message, field };
  });
  const count = counted(causes.length, "conflict");
  const listed = causes.map(({ message, field }) => `${message}: ${field}`).join("\n");
  return new ApiError(409, "Conflict", `Apply failed with ${count}: ${listed}`, { causes });
}

export interface Draft {
  /** The whole object as it is to be, not yet admitted. */
  object: JsonObject;
  /** For server-side apply: the part that the client sent. */
  applied?: JsonObject;
  /** The resourceVersion that the client named, if it named one. */
  basedOn?: unknown;
  isJsonPatch?: boolean;
  subresource?: string;
}

/** The `managedFields` to store. Throws if an apply would change, unforced, what another manager owns. */
export function managedFieldsAfter(
  call: Call,
  draft: Draft,
  live: Resource | undefined,
  admitted: Resource,
): unknown[] {
  const manager = managerOf(call, draft.applied ? "Apply" : "Update", draft.subresource);
  // Clients that do not know of the list drop it, and that must not erase it.
  const sent = draft.applied ? undefined : metadataIn(draft.object).managedFields;
  const isUsable = Array.isArray(sent) && sent.length > 0 && !exceededLimit(sent);
  const owners = readOwners(isUsable ? sent : live?.metadata.managedFields);
  const { stringData, ...written } = ownablePart(draft.applied ?? draft.object);
  // A Secret's stringData has by now been moved into its data.
  const change = { before: live, after: admitted, written: fieldsOf(stringData, ["data"], fieldsOf(written)) };
  const conflicts = draft.applied && !flagOf(call.query, "force") ? conflictsOf(owners, manager, change) : [];
  if (conflicts.length > 0) throw applyConflict(conflicts);

  const after = ownersAfter(owners, manager, change);
  const room = isSourceKind(admitted.kind) ? STORED_SOURCE_BYTES_MAX - sourceBytesOf(admitted) : Infinity;
  const bytesMax = Math.min(RESOURCE_BYTES_MAX, room);
  const fitting = [after, after.filter(({ operation }) => operation === "Apply")]
    .map(writeOwners)
    .find((list) => !exceededLimit(list, bytesMax));
  if (fitting) return fitting;
  const message = `metadata.managedFields would pass ${Math.floor(bytesMax / 1024)} KiB: apply fewer fields, or with fewer managers`;
  throw new ApiError(413, "RequestEntityTooLarge", message);
}
