import { explainCluster, isSilent, troublesOfAutoscaler } from "../../../actors/explain/index.js";
import type { FleetRow } from "../../../protocol/console.js";
import type { Cause } from "../../../protocol/explanation.js";
import { counted } from "../../../protocol/words.js";
import type { ReadModel } from "../read-model/read-model.js";
import { actorRowOf } from "./actor-row.js";
import { visit, type DataRequest } from "./data-request.js";

type Trouble = [fleetKey: string, trouble: NonNullable<FleetRow["trouble"]>];

export const keyOfFleet = (namespace: string, fleet: string | undefined): string => `${namespace}/${fleet}`;

export function causesOfCluster({ context }: DataRequest): Cause[] {
  return explainCluster({ cluster: context.health(), now: Date.now() });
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

async function ofHosts(model: ReadModel, namespace?: string): Promise<Trouble[]> {
  const silent = silentHostsOf(model);
  if (silent.size === 0) return [];
  const counts = new Map<string, number>();
  await visit(model.list("GameServer", namespace), (server) => {
    const key = keyOfFleet(server.namespace, server.pool);
    if (silent.has(server.data.host)) counts.set(key, (counts.get(key) ?? 0) + 1);
  });
  return [...counts].map(([key, count]) => [
    key,
    { state: "HostSilent", message: `It has ${counted(count, "server")} on hosts that do not report.` },
  ]);
}

function* ofSets(model: ReadModel, namespace?: string): Iterable<Trouble> {
  for (const set of model.list("GameServerSet", namespace)) {
    const { state } = set;
    if (state === "WaitingForRoom" || state === "BackingOff")
      yield [keyOfFleet(set.namespace, set.pool), { state, message: actorRowOf(set).note ?? state }];
  }
}

/** What a fleet's phase leaves out, since that only compares its servers with its size. Of several, the last counts. */
export async function troublesOf(model: ReadModel, namespace?: string): Promise<Map<string, FleetRow["trouble"]>> {
  return new Map([
    ...ofAutoscalers(model, namespace),
    ...(await ofHosts(model, namespace)),
    ...ofSets(model, namespace),
  ]);
}
