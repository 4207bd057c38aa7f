/** What a gateway tells a HostPool of the cluster. */
import type { MachineSample, PoolSurvey, SurveyedHost } from "../../protocol/messages/index.js";
import type { RecordOf } from "../../protocol/records/index.js";
import { getOwn, type HostState, type Labels } from "../../protocol/resources/index.js";
import { isClosedByOther, useOf } from "../host/pooled.js";
import type { Records } from "../owners.js";
import { planDemand } from "./demand.js";
import { labelsOf, modelOf } from "./machines.js";
import { takeCensus, type Census, type HostLoad } from "./workloads.js";

/** Where the agent and the records differ, the larger count holds. */
function describeHost({ record: { state, data }, offer, servers, staying }: HostLoad, labels: Labels): SurveyedHost {
  const said = state === "Ready" ? data.status : { servers: 0, heldServers: 0 };
  return {
    uid: data.meta.uid,
    state: state as HostState,
    use: useOf(data),
    isClosedByOther: isClosedByOther(data),
    hasLabels: Object.entries(labels).every(([key, value]) => getOwn(offer.labels, key) === value),
    servers: Math.max(servers, said.servers),
    staying: Math.max(staying, said.heldServers),
  };
}

function sampleOf({ data: { spec, machines } }: RecordOf<"HostPool">, { hosts }: Census): MachineSample | undefined {
  const model = modelOf(spec);
  const newest = machines.findLast((each) => each.model === model && hosts.get(each.name)?.record.data.offer);
  const { offer, status } = hosts.get(newest?.name ?? "")?.record.data ?? {};
  const { ["kubernetes.io/hostname"]: _own, ...labels } = status?.labels ?? {};
  return offer && { ...offer, labels };
}

export function surveyCluster(
  pool: RecordOf<"HostPool">,
  records: Records,
): Pick<PoolSurvey, "hosts" | "demand" | "sample"> {
  const census = takeCensus(records);
  const labels = labelsOf(pool.name, pool.data.spec);
  const loads = pool.data.machines.flatMap(({ name }) => census.hosts.get(name) ?? []);
  return {
    hosts: Object.fromEntries(loads.map((load) => [load.record.name, describeHost(load, labels)])),
    sample: sampleOf(pool, census),
    demand: planDemand(pool, [...records.list("HostPool")], census),
  };
}
