/** What a gateway tells a HostPool of the cluster. */
import type { MachineSample, PoolSurvey, SurveyedHost } from "../../protocol/messages/index.js";
import type { RecordOf } from "../../protocol/records/index.js";
import { getOwn, type HostState, type Labels } from "../../protocol/resources/index.js";
import { isClosedByOther, useOf } from "../host/pooled.js";
import type { Records } from "../owners.js";
import { planDemand } from "./demand.js";
import { labelsDueIn, modelOf } from "./machines.js";
import { takeCensus, type Census, type HostLoad } from "./workloads.js";

/** Where the agent and the records differ, the larger count holds. */
function describeHost(
  { record: { state, data }, offer, servers, staying, moving }: HostLoad,
  labels: Labels,
): SurveyedHost {
  const said = state === "Ready" ? data.status : { servers: 0, heldServers: 0 };
  return {
    uid: data.meta.uid,
    state: state as HostState,
    use: useOf(data),
    isClosedByOther: isClosedByOther(data),
    hasLabels: Object.entries(labels).every(([key, value]) => getOwn(offer.labels, key) === value),
    isShortOfDisk: offer.closed === "shortOfDisk",
    servers: Math.max(servers, said.servers),
    staying: Math.max(staying, said.heldServers),
    moving,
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
  const labelsDue = labelsDueIn(pool.name, pool.data.spec);
  const hosts = pool.data.machines.flatMap((machine) => {
    const load = census.hosts.get(machine.name);
    return load ? [[machine.name, describeHost(load, labelsDue(machine))] as const] : [];
  });
  return {
    hosts: Object.fromEntries(hosts),
    sample: sampleOf(pool, census),
    demand: planDemand(pool, [...records.list("HostPool")], census),
  };
}
