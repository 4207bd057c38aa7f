/** The order in which one request asks clusters. */
import { hashText } from "../../../../protocol/addresses.js";
import type { ClusterStop } from "../../../../protocol/records/index.js";
import { withLeftOut, type RegionChoice } from "../../../../protocol/resources/index.js";
import type { Policy } from "./policies.js";

export const CLUSTER_STOPS_MAX = 128;

/**
 * As in Agones: by priority, and within one by a draw on the weights, each cluster once. The draw follows from the
 * request's id, so that a retry, here or in a cluster with the same policies, goes the same way.
 */
export function orderPolicies(policies: Policy[], requestId: string): Policy[] {
  const groups = new Map<string, Policy[]>();
  for (const policy of policies) {
    const key = `${policy.priority}/${policy.clusterName ?? ""}`;
    groups.set(key, [...(groups.get(key) ?? []), policy]);
  }
  const drawn = [...groups.values()].flatMap((group) => {
    const [first] = group as [Policy];
    const weight = Math.floor(group.reduce((sum, each) => sum + each.weight, 0) / group.length);
    const chance = (hashText(`${first.clusterName ?? ""}/${requestId}`) + 1) / (2 ** 32 + 1);
    // The least of these exponential draws falls to each cluster in proportion to its weight.
    return weight > 0 ? [{ policy: first, draw: -Math.log(chance) / weight }] : [];
  });
  drawn.sort((left, right) => left.policy.priority - right.policy.priority || left.draw - right.draw);
  const asked = new Set<string>();
  return drawn
    .map(({ policy }) => policy)
    .filter(({ clusterName = "" }) => !asked.has(clusterName) && asked.add(clusterName));
}

interface Asked {
  requestId: string;
  isAnonymous: boolean;
  regions?: RegionChoice;
}

const isLocal = ({ endpoints }: Policy): boolean => endpoints.length === 0;
const stopAt = ({ name, namespace, region }: Policy): ClusterStop => ({ policy: name, namespace, region });

/** A policy for this cluster needs no region label: it then stands for each region that its fleets are in. */
export function planClusters(
  policies: Policy[],
  { requestId, isAnonymous, regions: choice }: Asked,
  localRegions: (namespace: string) => Set<string | undefined>,
): { stops: ClusterStop[]; regions?: RegionChoice } {
  let regions = choice;
  let stops: ClusterStop[];
  if (choice) {
    const placed = policies.map((policy) => ({
      policy,
      regions:
        policy.region === undefined && isLocal(policy) ? localRegions(policy.namespace) : new Set([policy.region]),
    }));
    stops = choice.order.flatMap((region) =>
      orderPolicies(
        placed.flatMap((each) => (each.regions.has(region) ? each.policy : [])),
        requestId,
      ).map((policy) => ({
        ...stopAt(policy),
        regions: { order: [region], isOfCluster: policy.region !== undefined },
      })),
    );
    for (const each of placed) {
      if (choice.order.some((region) => each.regions.has(region))) continue;
      for (const region of each.regions) regions = withLeftOut(regions ?? choice, `policy ${each.policy.name}`, region);
    }
  } else stops = orderPolicies(policies, requestId).map(stopAt);

  // A matchmaker that has failed over from another cluster may have a server here already, which that one took for it.
  const local = stops.findIndex(({ policy }) => policies.some((each) => each.name === policy && isLocal(each)));
  const here = stops[local];
  if (here && local > 0 && !isAnonymous) stops.unshift({ ...here, regions: undefined, recallOnly: true });
  return { stops, regions };
}
