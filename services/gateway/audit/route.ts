/** Serves the audit log. */
import type { Identity } from "../access.js";
import { flagOf, wholeNumberOf } from "../api/call.js";
import type { GatewayContext, GatewayModule, Route } from "../context.js";
import { markOf } from "../history/mark.js";
import { timeOf } from "../history/query.js";
import { sendJson } from "../http/messages.js";
import { methodNotAllowed } from "../http/status.js";
import { AUDIT, auditKindIn, readAuditPage } from "./read.js";

const PATH = /^\/apis\/stadion\.dev\/v1alpha1(?:\/namespaces\/([^/]+))?\/audit\/?$/;
const PAGE = { usual: 500, max: 1000 };

export function startAudit(context: GatewayContext): GatewayModule {
  const handle: Route["handle"] = async (request, response, { pathname, searchParams: query }) => {
    if (request.method !== "GET") throw methodNotAllowed("the audit log takes only GET");
    const [, namespace] = PATH.exec(pathname) ?? [];
    const authorized = async (): Promise<Identity> => {
      const identity = await context.authenticate(request);
      context.authorize(identity, "list", AUDIT, namespace ?? identity.namespaces?.[0] ?? "");
      return identity;
    };
    await authorized();
    const limit = Math.min(wholeNumberOf(query, "limit") || PAGE.usual, PAGE.max);
    const filter = { kind: auditKindIn(query), name: query.get("name") ?? undefined, since: timeOf(query, "since") };
    const after = markOf(query.get("continue"));
    await context.model.sync();
    // Again, now that the model holds every revocation.
    const identity = await authorized();
    const own = namespace ? [namespace] : identity.namespaces;
    const namespaces = own && (!namespace || flagOf(query, "clusterWide")) ? [...own, ""] : own;
    sendJson(response, 200, await readAuditPage(context, identity, { ...filter, namespaces, after, limit }));
  };
  return { routes: [{ listeners: ["api"], path: (path) => PATH.test(path), handle }] };
}
