import type { Address } from "../../protocol/addresses.js";
import { explainAutoscaler } from "./autoscaler.js";
import { explainRisks, explainShortage } from "./cluster.js";
import type { Explanation } from "../../protocol/explanation.js";
import type { StoredRecord } from "../../protocol/records/index.js";
import type { ExplainedKind, Facts, Finding, Outage } from "./facts.js";
import { explainFleet } from "./fleet.js";
import { explainHostPool } from "./host-pool.js";
import { explainHost } from "./host.js";
import { actorsBehind, explainOutages } from "./outages.js";
import { explainOwners } from "./owners.js";
import { explainPolicy } from "./policy.js";
import { explainGoneServer, explainServer, type Traces } from "./server.js";
import { explainSet } from "./set.js";

export { troublesOfAutoscaler } from "./autoscaler.js";
export { explainCluster } from "./cluster.js";
export { explainMatch } from "./match.js";
export { explainSkippedClusters } from "./policy.js";
export { actorsBehind };
export type { ExplainedKind, Facts, Outage, Traces };

/** Why an object is as it is, and what to do next. Undefined if there is no trace of it. */
export function explain(address: Address<ExplainedKind>, facts: Facts, traces: Traces = {}): Explanation | undefined {
  const { kind, namespace, name } = address;
  const about = <Kind extends ExplainedKind>(
    wanted: Kind,
    explainer: (record: NonNullable<ReturnType<typeof facts.get<Kind>>>, facts: Facts) => Finding,
  ): Finding | undefined => {
    const record = kind === wanted ? facts.get(wanted, namespace, name) : undefined;
    return record && explainer(record, facts);
  };
  const finding =
    about("Fleet", explainFleet) ??
    about("GameServerSet", explainSet) ??
    about("GameServer", explainServer) ??
    about("GameServerAllocationPolicy", explainPolicy) ??
    about("Host", explainHost) ??
    about("HostPool", explainHostPool) ??
    about("FleetAutoscaler", explainAutoscaler) ??
    (kind === "GameServer" ? explainGoneServer(address, traces, facts) : undefined);
  if (!finding) return undefined;
  const outages = explainOutages([...actorsBehind(address, facts), ...(finding.restsOn ?? [])], facts);
  const own = finding.causes.filter(({ code }) => code !== "AllIsWell");
  const orphaned = explainOwners(facts.get(kind, namespace, name) as StoredRecord | undefined, facts);
  const causes = [...explainShortage(facts), ...outages, ...orphaned, ...own, ...explainRisks(facts)];
  const isUnseen = outages.length > 0 || (!kind.startsWith("Host") && own.some(({ code }) => code === "SilentHost"));
  const summary = isUnseen ? `This may be out of date: ${finding.summary}` : finding.summary;
  return { kind, namespace, name, summary, causes: causes.length > own.length ? causes : finding.causes };
}
