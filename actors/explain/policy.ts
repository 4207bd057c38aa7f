/** Whether requests go to a policy's cluster, and what is owed to it. */
import type { Cause } from "../../protocol/explanation.js";
import { DEBT_KEPT_MS, whySkipped, type RecordOf } from "../../protocol/records/index.js";
import type { GameServerAllocationPolicy } from "../../protocol/resources/index.js";
import { counted } from "../../protocol/words.js";
import { ageOf, command, sentence, type Facts, type Finding } from "./facts.js";

const IDS_SHOWN_MAX = 5;
const POLICIES_SHOWN_MAX = 3;

/** For those who have named no policy. A weight of 0 is somebody's choice, so it is left out. */
export function explainSkippedClusters(
  policies: { namespace: string; policy: string; skippedBecause?: string }[],
): Cause[] {
  const causes = policies.flatMap(({ namespace, policy, skippedBecause }): Cause[] => {
    if (!skippedBecause) return [];
    const message = sentence(
      `the cluster of the allocation policy ${namespace}/${policy} gets no requests: ${skippedBecause}`,
    );
    return [{ code: "ClusterSkipped", message, nextStep: `${command(`why gsap ${policy}`, namespace)} says more.` }];
  });
  const more = causes.splice(POLICIES_SHOWN_MAX).length;
  const message = `The same goes for ${counted(more, "more policy", "more policies")}.`;
  return more > 0 ? [...causes, { code: "ClusterSkipped", message }] : causes;
}

export function explainPolicy(record: RecordOf<"GameServerAllocationPolicy">, facts: Facts): Finding {
  const { namespace, name } = record;
  const { priority, weight, connectionInfo } = (record.data.spec as Pick<GameServerAllocationPolicy, "spec">).spec;
  const { allocationEndpoints, secretName } = connectionInfo;
  const debts = [...facts.list("Debt", namespace)]
    .flatMap(({ data }) => (data.policy === name ? data : []))
    .sort((left, right) => left.since - right.since);
  const causes: Cause[] = [];
  if (allocationEndpoints && secretName && !facts.get("Secret", namespace, secretName)) {
    const nextStep = "Create it, with the key token, or tls.crt and tls.key.";
    causes.push({ code: "ConfigMissing", message: `Its Secret ${secretName} does not exist.`, nextStep });
  }
  const skipped = whySkipped(debts);
  if (skipped) {
    const nextStep = "Check that cluster, the way to it, and the policy's Secret. Gateways try it every few seconds.";
    causes.push({ code: "ClusterSkipped", message: sentence(`requests go to other clusters: ${skipped}`), nextStep });
  }
  const [oldest] = debts;
  if (oldest) {
    const ids = debts.slice(0, IDS_SHOWN_MAX).map(({ requestId }) => JSON.stringify(requestId));
    causes.push({
      code: "GiveBacksOwed",
      message:
        `${counted(debts.length, "request")} may have taken a server there that no caller received: ` +
        `${ids.join(", ")}${debts.length > ids.length ? " and more" : ""}. The oldest is ${ageOf(oldest.since, facts)} old.`,
      nextStep:
        `Each is given back when the cluster answers, and written off after ${DEBT_KEPT_MS / 3_600_000} hours. ` +
        `If the cluster is gone for good, ${command(`delete gsap ${name}`, namespace)} writes them off now.`,
    });
  }
  if (weight === 0) causes.push({ code: "ClusterSkipped", message: "Its weight is 0, so no request goes there." });
  if (causes.length === 0) {
    const message = "Nothing is owed to it. It is contacted only by requests, so this does not show that it answers.";
    causes.push({ code: "AllIsWell", message });
  }
  const where = allocationEndpoints?.join(", ") ?? "this cluster";
  const summary = `Policy ${name} names namespace ${connectionInfo.namespace} at ${where}, with priority ${priority} and weight ${weight}.`;
  return { summary, causes };
}
