import { explainCluster, explainSkippedClusters, troublesOfAutoscaler } from "../../../actors/explain/index.js";
import type { FleetRow } from "../../../protocol/console.js";
import type { Cause } from "../../../protocol/explanation.js";
import { isSilent } from "../../../protocol/resources/index.js";
import { counted } from "../../../protocol/words.js";
import { accountsIn } from "../allocator/clusters/debts.js";
import type { ReadModel } from "../read-model/read-model.js";
import { actorRowOf } from "./actor-row.js";
import { maySee, type DataRequest } from "./data-request.js";

type Trouble = [fleetKey: string, trouble: NonNullable<FleetRow["trouble"]>];

export const keyOfFleet = (namespace: string, fleet: string | undefined): string => `${namespace}/${fleet}`;

export function causesOfCluster(request: DataRequest): Cause[] {
  const { context } = request;
  const accounts = [...accountsIn(context.model).values()].filter(({ namespace }) => maySee(request, namespace));
  return [...explainCluster({ cluster: context.health(), now: Date.now() }), ...explainSkippedClusters(accounts)];
}

export function silentHostsOf(model: ReadModel): Set<string | undefined> {
  return new Set([...model.list("Host")].filter(isSilent).map(({ name }) => name));
}

function* ofAutoscalers(model: ReadModel, namespace?: string): Iterable<Trouble> {
  for (const autoscaler of model.list("FleetAutoscaler", namespace)) {
    const [cause] = troublesOfAutoscaler(autoscaler);
    if (!cause || cause.code === "Waiting") continue;
    const state = cause.code === "AutoscalerAtMaximum" ? "AtMaximum" : "CannotScale";
    yield [keyOfFleet(autoscaler.namespace, autoscaler.data.spec.fleetName), { state, message: cause.message }];
  }
}

function* ofHosts(onSilentHosts: Map<string, number>): Iterable<Trouble> {
  for (const [key, count] of onSilentHosts) {
    const message = `It has ${counted(count, "server")} on hosts that do not report.`;
    if (count > 0) yield [key, { state: "HostSilent", message }];
  }
}

function* ofSets(model: ReadModel, namespace?: string): Iterable<Trouble> {
  for (const set of model.list("GameServerSet", namespace)) {
    const { state } = set;
    if (state === "WaitingForRoom" || state === "BackingOff")
      yield [keyOfFleet(set.namespace, set.pool), { state, message: actorRowOf(set).note ?? state }];
  }
}

/** What a fleet's phase leaves out, since that only compares its servers with its size. Of several, the last counts. */
export function troublesOf(
  model: ReadModel,
  onSilentHosts: Map<string, number>,
  namespace?: string,
): Map<string, FleetRow["trouble"]> {
  return new Map([...ofAutoscalers(model, namespace), ...ofHosts(onSilentHosts), ...ofSets(model, namespace)]);
}
