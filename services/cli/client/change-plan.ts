import type { ChangePlan } from "../../../protocol/revisions.js";
import { counted } from "../../../protocol/words.js";

/** What a write to a Fleet would lead to, in two sentences. */
export function formatChangePlan(plan: ChangePlan): string {
  const { serversToStart, serversToStop, matchesThatStay } = plan;
  const counts = [
    counted(serversToStart, "server starts", "servers start"),
    counted(serversToStop, "free server stops", "free servers stop"),
    counted(matchesThatStay, "match stays", "matches stay"),
  ];
  return `${revisionOf(plan)}\n${counts.join(", ")}.`;
}

function revisionOf({ revision, newRevision, returnsTo, strategy, fastTracked }: ChangePlan): string {
  if (!newRevision) return `No new revision: the template stays that of revision ${revision}.`;
  if (revision === 1) return "Makes revision 1.";
  const template = returnsTo === undefined ? "" : `, with the template of revision ${returnsTo},`;
  return `Makes revision ${revision}${template} and releases it by ${strategy}${fastTracked ? ", skipping its gates" : ""}.`;
}
