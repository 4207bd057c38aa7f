/** Trouble under the whole cluster. It bears on every object, so nothing is called well while it lasts. */
import {
  describeBacklog,
  describeExpiry,
  describeNode,
  describeShortage,
  RENEW_WITHIN_MS,
} from "../../protocol/cluster-health.js";
import type { Cause, CauseCode } from "../../protocol/explanation.js";
import { sentence, type Facts } from "./facts.js";

type ClusterFacts = Pick<Facts, "cluster" | "now">;

function causeOf(code: CauseCode, [problem, remedy]: [string, string]): Cause {
  return { code, message: sentence(problem), nextStep: sentence(remedy.replaceAll("`", '"')) };
}

/** It refuses writes, and so comes before every other cause. */
export function explainShortage({ cluster }: ClusterFacts): Cause[] {
  return cluster?.shortage ? [causeOf("JournalDiskShort", describeShortage(cluster.shortage))] : [];
}

/** What does no harm yet. */
export function explainRisks({ cluster, now }: ClusterFacts): Cause[] {
  if (!cluster) return [];
  const causes = cluster.nodes.flatMap((node) => {
    const trouble = describeNode(cluster.shortage ? { ...node, shortage: undefined } : node);
    return trouble ? causeOf("NatsNodeUnwell", trouble) : [];
  });
  for (const backlog of cluster.history ?? []) {
    const trouble = describeBacklog(backlog, now);
    if (trouble) causes.push(causeOf("HistoryBehind", trouble));
  }
  const [first] = cluster.certificates.toSorted((left, right) => left.expiresAt - right.expiresAt);
  if (first && first.expiresAt - now < RENEW_WITHIN_MS)
    causes.push(causeOf("CertificateExpires", describeExpiry(first, now)));
  return causes;
}

export function explainCluster(facts: ClusterFacts): Cause[] {
  return [...explainShortage(facts), ...explainRisks(facts)];
}
