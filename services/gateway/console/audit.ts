import { CLUSTER_KIND } from "../../../protocol/audit.js";
import type { AuditView } from "../../../protocol/console-history.js";
import { RESOURCE_KINDS } from "../../../protocol/resources/index.js";
import { refusalOf } from "../access.js";
import { AUDIT, auditKindIn, readAuditPage } from "../audit/read.js";
import { textIn, type DataRequest } from "./data-request.js";
import { HISTORY_ROWS, inTime, spanIn } from "./history-request.js";

/** Nobody writes the other kinds, so no entry is about them. */
const AUDITED = RESOURCE_KINDS.filter(({ kind, verbs }) => verbs.includes("delete") || kind === "Match");

/** The kinds whose entries the caller may read. */
export function readAuditKinds({ identity }: DataRequest): string[] {
  return [...AUDITED.map(({ kind }) => kind), CLUSTER_KIND]
    .filter((kind) => !refusalOf(identity, "get", kind, identity.namespaces?.[0] ?? ""))
    .sort();
}

export async function readAuditLog(request: DataRequest): Promise<AuditView> {
  const { context, identity, query } = request;
  const [namespace, kind] = [textIn(request, "namespace"), auditKindIn(query)];
  // An empty list would say that nothing has happened.
  context.authorize(identity, "list", kind ?? AUDIT, namespace || (identity.namespaces?.[0] ?? ""));
  const namespaces = namespace ? [namespace] : identity.namespaces && [...identity.namespaces, ""];
  const wanted = { namespaces, kind, name: textIn(request, "name"), ...spanIn(request), limit: HISTORY_ROWS };
  const { items, gaps = [], metadata } = await inTime(readAuditPage(context, identity, wanted));
  return { rows: items, gaps, older: metadata.continue };
}
