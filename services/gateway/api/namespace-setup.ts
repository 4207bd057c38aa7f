/**
 * Programs that prepare a namespace for Agones also give its SDK a ServiceAccount and a role, and stop if they cannot.
 * Games need neither here, so such a create succeeds with a warning, and nothing is stored or granted.
 */
import type { IncomingMessage, ServerResponse } from "node:http";
import type { Identity } from "../access.js";
import type { GatewayContext } from "../context.js";
import { addWarning, sendJson } from "../http/messages.js";
import { metadataIn, objectIn } from "./body.js";
import type { ResourcePath } from "./paths.js";

const RBAC = "rbac.authorization.k8s.io/v1";
const KINDS = new Map([
  ["v1/serviceaccounts", "ServiceAccount"],
  [`${RBAC}/roles`, "Role"],
  [`${RBAC}/rolebindings`, "RoleBinding"],
]);

export function setupKindAt({ apiVersion, plural, namespace, name }: ResourcePath): string | undefined {
  return namespace && !name ? KINDS.get(`${apiVersion}/${plural}`) : undefined;
}

export async function acceptSetup(
  context: GatewayContext,
  { request, response, identity }: { request: IncomingMessage; response: ServerResponse; identity: Identity },
  { apiVersion, namespace }: ResourcePath,
  kind: string,
): Promise<void> {
  context.authorize(identity, "create", kind, namespace);
  const { name } = metadataIn(objectIn({ request, body: await context.bodies.read(request) }));
  addWarning(response, `the ${kind} is not stored, and grants nothing: use "stadion credential create" to give access`);
  sendJson(response, 201, { apiVersion, kind, metadata: { name, namespace } });
}
