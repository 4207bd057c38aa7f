import type { RecordOf } from "../../../../protocol/records/index.js";
import {
  endpointWithPort,
  matchesLabels,
  REGION_LABEL,
  type ConnectionInfo,
  type GameServerAllocationPolicy,
  type LabelSelector,
} from "../../../../protocol/resources/index.js";
import type { ReadModel } from "../../read-model/read-model.js";

export interface Policy extends Omit<ConnectionInfo, "allocationEndpoints"> {
  name: string;
  uid: string;
  priority: number;
  weight: number;
  region?: string;
  /** Each with its port. None means this cluster. */
  endpoints: string[];
}

export function policyOf({ name, data }: RecordOf<"GameServerAllocationPolicy">): Policy {
  const { priority, weight, connectionInfo } = (data.spec as Pick<GameServerAllocationPolicy, "spec">).spec;
  const { allocationEndpoints = [], ...connection } = connectionInfo;
  const endpoints = allocationEndpoints.flatMap((endpoint) => endpointWithPort(endpoint) ?? []);
  const region = data.meta.labels?.[REGION_LABEL] || undefined;
  return { ...connection, name, uid: data.meta.uid, priority, weight, region, endpoints };
}

export function findPolicy(model: Pick<ReadModel, "get">, namespace: string, name: string): Policy | undefined {
  const record = model.get("GameServerAllocationPolicy", namespace, name);
  return record && policyOf(record);
}

export function policiesFor(model: Pick<ReadModel, "list">, namespace: string, selector: LabelSelector = {}): Policy[] {
  return [...model.list("GameServerAllocationPolicy", namespace)]
    .filter(({ data }) => matchesLabels(selector, data.meta.labels ?? {}))
    .map(policyOf);
}
