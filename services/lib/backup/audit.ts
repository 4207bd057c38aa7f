import { randomUUID } from "node:crypto";
import { WHOLE_CLUSTER } from "../../../protocol/audit.js";
import type { RecordOf } from "../../../protocol/records/index.js";
import { counted } from "../../../protocol/words.js";
import type { CredentialPlan } from "./credentials.js";
import type { Backup } from "./file.js";

/** A restore's audit entry. It waits in the new journal like any other, so no server runs on that journal without it. */
export function auditOfRestore(
  by: string,
  { takenAt, records }: Backup,
  plan: CredentialPlan,
): RecordOf<"PendingAudit"> {
  const fleets = counted(records.filter(({ kind }) => kind === "Fleet").length, "fleet");
  const off =
    plan.unconfirmed.length > 0 ? `; ${counted(plan.unconfirmed.length, "credential")} off until confirmed` : "";
  const summary = `from a backup of ${new Date(takenAt).toISOString()}, with ${fleets}${off}`;
  const [id, at] = [randomUUID(), Date.now()];
  const audit = { at, by, verb: "restore", ...WHOLE_CLUSTER, summary };
  const data = { entry: { type: "audit", id, audit }, at } as const;
  return { kind: "PendingAudit", namespace: "", name: id, state: "", data, version: 0, edited: 0 };
}
