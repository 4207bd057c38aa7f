/** A caller reads the entries about the objects that it may read. */
import { auditOnlyKind, CLUSTER_KIND, type AuditItem, type AuditPage } from "../../../protocol/audit.js";
import { describeGap } from "../../../protocol/messages/index.js";
import type { AuditRecord } from "../../../protocol/records/index.js";
import { findKind, shown } from "../../../protocol/resources/index.js";
import { HIDDEN } from "../../../protocol/secrets/index.js";
import { refusalOf, type Identity } from "../access.js";
import type { GatewayContext } from "../context.js";
import type { AuditQuery } from "../history/audit-log.js";
import { tokenOf } from "../history/mark.js";
import { badRequest } from "../http/status.js";

/** What roles are asked about. Matchmakers, allocators and agents may not read it. */
export const AUDIT = "Audit";

export function auditKindIn(query: URLSearchParams): string | undefined {
  const word = query.get("kind");
  if (!word) return undefined;
  const kind = auditOnlyKind(word) ?? findKind(word)?.kind;
  if (kind) return kind;
  throw badRequest(`kind is ${shown(word)}: use a kind of resource, such as Fleet, or ${CLUSTER_KIND}`);
}

function mayRead(identity: Identity, { kind, namespace, name }: AuditRecord): boolean {
  return refusalOf(identity, "get", kind, kind === "Namespace" ? name : namespace) === undefined;
}

/** Any argument may be a password that no Secret holds, so only those who may run a command read its arguments. */
function itemOf({ at, ...record }: AuditRecord, { role, isOnPage }: Identity): AuditItem {
  const hidesArguments = record.verb === "exec" && (role !== "admin" || isOnPage);
  const summary = hidesArguments ? record.summary.replace(/\s.*/s, ` ${HIDDEN}`) : record.summary;
  return { at: new Date(at).toISOString(), ...record, summary };
}

export async function readAuditPage(
  { history }: GatewayContext,
  identity: Identity,
  query: Omit<AuditQuery, "accepts">,
): Promise<AuditPage> {
  const { items, gaps, next } = await history.audit({ ...query, accepts: (record) => mayRead(identity, record) });
  return {
    items: items.map((record) => itemOf(record, identity)),
    gaps: gaps.length > 0 ? gaps.map((gap) => describeGap(gap, "audit")) : undefined,
    metadata: { continue: tokenOf(next) },
  };
}
