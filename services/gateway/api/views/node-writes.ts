/** A write to a Node is a write to its Host. */
import {
  findKind,
  isJsonObject,
  type Host,
  type JsonObject,
  type Resource,
} from "../../../../protocol/resources/index.js";
import { NODE_UID_PREFIX, nodeOf } from "../../../../protocol/views/node.js";
import { sendJson } from "../../http/messages.js";
import { ApiError } from "../../http/status.js";
import { metadataIn, objectIn } from "../body.js";
import { requireRecord, type Call } from "../call.js";
import type { Draft } from "../ownership.js";
import { patchIn } from "../patch.js";
import { update } from "../write.js";

function hostFrom(node: JsonObject, live: Host): JsonObject {
  const { unschedulable, ...others } = isJsonObject(node.spec) ? node.spec : ({} as JsonObject);
  const [other] = Object.keys(others);
  if (other !== undefined) {
    const remedy = "cordon it, or give it a label that a nodeSelector names";
    throw new ApiError(422, "Invalid", `spec.${other}: a Node is a view of a Host, which has no such field: ${remedy}`);
  }
  const { uid, ...metadata } = metadataIn(node);
  return {
    metadata: { ...metadata, uid: typeof uid === "string" ? uid.replace(NODE_UID_PREFIX, "") : uid },
    // Uncordoning ends a drain too.
    spec: unschedulable ? { ...live.spec, unschedulable } : { unschedulable },
  };
}

export async function serveNodeWrite(call: Call): Promise<void> {
  requireRecord(call);
  const object = call.verb === "update" ? objectIn(call) : undefined;
  const patch = object
    ? { edit: (): Draft => ({ object, basedOn: metadataIn(object).resourceVersion }) }
    : patchIn(call);
  const edit = (live: Resource): Draft => {
    const draft = patch.edit({ ...nodeOf(live as Host) });
    return { ...draft, object: hostFrom(draft.object, live as Host) };
  };
  const { resource } = await update({ ...call, kind: findKind("Host") }, edit);
  sendJson(call.response, 200, nodeOf(resource as Host));
}
