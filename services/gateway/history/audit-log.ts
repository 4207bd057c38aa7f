import type { AuditRecord, Gap, PendingData } from "../../../protocol/records/index.js";
import { termOf } from "../../lib/history/index.js";
import type { ReadModel } from "../read-model/read-model.js";
import { selectTerms } from "./filter.js";
import type { LogReader } from "./log/reader.js";
import { gapsSince, readPage, TOP, type Mark, type Page } from "./page.js";

/** What is absent or empty matches all. */
export interface AuditQuery {
  /** Here "" stands for the entries that belong to no namespace. */
  namespaces?: string[];
  kind?: string;
  name?: string;
  /** Unix milliseconds. */
  since?: number;
  /** A further test, which the index does not know. */
  accepts?(record: AuditRecord): boolean;
  after?: Mark;
  limit: number;
}

/** Newest first. It has every entry that the read model has seen, so sync that first. */
export function readAudit(
  model: ReadModel,
  reader: LogReader,
  query: AuditQuery,
): Promise<Page<AuditRecord> & { gaps: Gap[] }> {
  const { namespaces, kind, name, since = 0, after = TOP, limit } = query;
  const isWanted = (audit: AuditRecord): boolean =>
    audit.at >= since &&
    (!namespaces || namespaces.includes(audit.namespace)) &&
    (!kind || audit.kind === kind) &&
    (!name || audit.name === name) &&
    query.accepts?.(audit) !== false;
  const itemsOf = (all: Pick<PendingData, "entry">[]): (Mark & { audit: AuditRecord })[] =>
    all.flatMap(({ entry }) =>
      entry.type === "audit" && isWanted(entry.audit)
        ? { place: entry.audit.at, id: entry.id, audit: entry.audit }
        : [],
    );
  const [scopes, isAbout] = [namespaces?.map(termOf), selectTerms([undefined, name, kind], since)];
  // Before the log is read: an entry leaves the journal only once the log has it.
  const pending = [...model.list("PendingAudit")];
  return reader.read(async (view) => {
    const { items, next } = await readPage(view, {
      after,
      limit,
      known: itemsOf(pending.map(({ data }) => data)),
      select: (group) => isAbout(group) && (!scopes || scopes.includes(group[0])),
      itemsIn: ({ entries }) => itemsOf(entries),
    });
    const gaps = await gapsSince(view, pending, next?.place ?? since);
    return { items: items.map(({ audit }) => audit), next, gaps: gaps.filter((gap) => gap.until <= after.place) };
  });
}
