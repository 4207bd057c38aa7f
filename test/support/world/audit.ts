import { isRewrite, type AuditRecord, type Batch, type PendingData } from "../../../protocol/records/index.js";

/** The audit entries that a batch commits. */
export function auditIn(batch: Batch): AuditRecord[] {
  return batch.changes.flatMap((change) => {
    if (change.kind !== "PendingAudit" || change.data === null || isRewrite(change, batch)) return [];
    const { entry } = change.data as PendingData;
    return entry.type === "audit" ? entry.audit : [];
  });
}
