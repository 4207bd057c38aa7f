import type { Cause } from "../../protocol/explanation.js";
import type { StoredRecord } from "../../protocol/records/index.js";
import { hasGone, ownersOf } from "../owners.js";
import type { Facts } from "./facts.js";

export function explainOwners(record: StoredRecord | undefined, facts: Facts): Cause[] {
  const owners = ownersOf(record);
  if (!record || owners.length === 0 || !owners.every((owner) => hasGone(owner, record.namespace, facts))) return [];
  const names = owners.map(({ kind, name }) => `${kind} ${name}`).join(", ");
  const when = record.kind === "Host" ? "its agent has stopped and it holds no match" : "it holds no match";
  return [
    {
      code: "OwnerDeleted",
      message: `All its owners have gone (${names}), so it is deleted once ${when}.`,
      nextStep:
        "meta" in record.data && record.data.meta.deletedAt !== undefined
          ? undefined
          : "To keep it, remove its metadata.ownerReferences.",
    },
  ];
}
