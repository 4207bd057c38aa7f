/** Serves the audit log. A caller reads the entries about the objects that it may read. */
import { CLUSTER_KIND, type AuditItem, type AuditPage } from "../../../protocol/audit.js";
import { describeGap } from "../../../protocol/messages/index.js";
import type { AuditRecord } from "../../../protocol/records/index.js";
import { findKind, shown } from "../../../protocol/resources/index.js";
import { HIDDEN } from "../../../protocol/secrets/index.js";
import { refusalOf, type Identity } from "../access.js";
import { flagOf, wholeNumberOf } from "../api/call.js";
import type { GatewayContext, GatewayModule, Route } from "../context.js";
import { markOf, tokenOf } from "../history/mark.js";
import { sinceOf } from "../history/query.js";
import { sendJson } from "../http/messages.js";
import { badRequest, methodNotAllowed } from "../http/status.js";

const PATH = /^\/apis\/stadion\.dev\/v1alpha1(?:\/namespaces\/([^/]+))?\/audit\/?$/;
const PAGE = { usual: 500, max: 1000 };
/** What roles are asked about. Matchmakers, allocators and agents may not read it. */
const AUDIT = "Audit";

function kindIn(query: URLSearchParams): string | undefined {
  const word = query.get("kind");
  if (!word) return undefined;
  const kind = word.toLowerCase() === CLUSTER_KIND.toLowerCase() ? CLUSTER_KIND : findKind(word)?.kind;
  if (kind) return kind;
  throw badRequest(`kind is ${shown(word)}: use a kind of resource, such as Fleet, or ${CLUSTER_KIND}`);
}

function mayRead(identity: Identity, { kind, namespace, name }: AuditRecord): boolean {
  return refusalOf(identity, "get", kind, kind === "Namespace" ? name : namespace) === undefined;
}

/** Any argument may be a password that no Secret holds, so only those who may run a command read its arguments. */
function itemOf({ at, ...record }: AuditRecord, { role }: Identity): AuditItem {
  const hidesArguments = record.verb === "exec" && role !== "admin";
  const summary = hidesArguments ? record.summary.replace(/\s.*/s, ` ${HIDDEN}`) : record.summary;
  return { at: new Date(at).toISOString(), ...record, summary };
}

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
    const filter = { kind: kindIn(query), name: query.get("name") ?? undefined, since: sinceOf(query) };
    const after = markOf(query.get("continue"));
    await context.model.sync();
    // Again, now that the model holds every revocation.
    const identity = await authorized();
    const own = namespace ? [namespace] : identity.namespaces;
    const namespaces = own && (!namespace || flagOf(query, "clusterWide")) ? [...own, ""] : own;
    const accepts = (record: AuditRecord): boolean => mayRead(identity, record);
    const { items, gaps, next } = await context.history.audit({ ...filter, namespaces, accepts, after, limit });
    sendJson(response, 200, {
      items: items.map((record) => itemOf(record, identity)),
      gaps: gaps.length > 0 ? gaps.map((gap) => describeGap(gap, "audit")) : undefined,
      metadata: { continue: tokenOf(next) },
    } satisfies AuditPage);
  };
  return { routes: [{ listeners: ["api"], path: (path) => PATH.test(path), handle }] };
}
