import {
  admitScale,
  type Fleet,
  type GameServerSet,
  type JsonObject,
  type Resource,
  type Scale,
} from "../../../protocol/resources/index.js";
import { resourceOf } from "../../../protocol/views/resource.js";
import { sendJson } from "../http/messages.js";
import { badRequest } from "../http/status.js";
import { metadataIn, objectIn } from "./body.js";
import { requireRecord, type Call } from "./call.js";
import { notAdmitted } from "./errors.js";
import type { Draft } from "./ownership.js";
import { patchIn } from "./patch.js";
import { fieldValidationOf, update } from "./write.js";

function scaleOf(resource: Resource): Scale {
  const { metadata, spec, status } = resource as Fleet | GameServerSet;
  const { name, namespace, uid, resourceVersion, creationTimestamp } = metadata;
  return {
    kind: "Scale",
    apiVersion: "autoscaling/v1",
    metadata: { name, namespace, uid, resourceVersion, creationTimestamp },
    spec: { replicas: spec.replicas },
    status: { replicas: status?.replicas ?? 0 },
  };
}

function scaled(call: Call, live: Resource, { object, basedOn }: Draft): Draft {
  const admission = admitScale(object, fieldValidationOf(call));
  if (!admission.ok) throw notAdmitted(call.kind, call.name, admission);
  const { metadata, spec } = admission.scale;
  if (metadata.name && metadata.name !== call.name) throw badRequest("metadata.name differs from the name in the path");
  const whole: JsonObject = {
    ...live,
    metadata: { ...live.metadata, uid: metadata.uid },
    spec: { ...(live as Fleet).spec, replicas: spec.replicas },
  };
  return { object: whole, basedOn, subresource: "scale" };
}

export async function serveScale(call: Call): Promise<void> {
  if (call.verb === "get") return sendJson(call.response, 200, scaleOf(resourceOf(requireRecord(call))));
  const patch = call.verb === "patch" ? patchIn(call) : undefined;
  const object = patch ? {} : objectIn(call);
  const edit = (scale: Scale): Draft => patch?.edit(scale) ?? { object, basedOn: metadataIn(object).resourceVersion };
  const { resource } = await update(call, (live) => scaled(call, live, edit(scaleOf(live))));
  sendJson(call.response, 200, scaleOf(resource));
}
