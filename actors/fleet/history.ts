import type { FleetData } from "../../protocol/records/index.js";
import type { RevisionSummary } from "../../protocol/revisions.js";
import { timestampOf } from "../../protocol/views/metadata.js";
import { roleOf } from "./plan.js";
import { currentOf, previousOf } from "./revisions.js";

/** The kept revisions, lowest first. */
export function fleetHistory({ data }: { data: FleetData }): RevisionSummary[] {
  const current = currentOf(data);
  const previous = previousOf(data);
  return data.revisions.map((revision) => ({
    revision: revision.number,
    set: revision.set,
    role: roleOf(data, revision),
    current: revision === current,
    stable: revision.set === data.stable,
    aborted: Boolean(revision === current ? data.attempt.abort : revision.aborted),
    proven: Boolean(revision.proven),
    undoTarget: revision === previous,
    createdAt: timestampOf(revision.createdAt),
    author: revision.origin?.by,
    changeCause: revision.origin?.cause,
    undoneTo: revision.origin?.undoneTo,
    configMap: revision.origin?.configMap,
    ready: revision.counts?.ready ?? 0,
    starting: revision.counts?.starting ?? 0,
    held: revision.counts?.held ?? 0,
    freeTarget: revision.counts?.freeTarget ?? 0,
    images: revision.template?.spec.template.spec.containers.flatMap(({ image }) => image ?? []) ?? [],
    analyses: data.runs
      .filter(({ set, relevance }) => set === revision.set && relevance !== "discarded")
      .map(({ name, purpose, verdict = "Pending" as const, message }) => ({ name, purpose, verdict, message })),
  }));
}
