/** Where a request that is not for one fleet's pool goes: its Ticket, and that Ticket's stops. */
import { clusterTicketAddress, type Address } from "../../../protocol/addresses.js";
import { failure, failureOf, type Failure } from "../../../protocol/errors.js";
import type { TicketOpen } from "../../../protocol/messages/index.js";
import type { TicketStop } from "../../../protocol/records/index.js";
import type { AllocationSelector, AllocationSpec } from "../../../protocol/resources/index.js";
import type { ReadModel } from "../read-model/read-model.js";
import type { Debts } from "./clusters/debts.js";
import { policiesFor } from "./clusters/policies.js";
import { CLUSTER_STOPS_MAX, planClusters } from "./clusters/plan.js";
import { poolsOf } from "./pool-directory.js";
import { planRegionalStops, regionsOfPools } from "./regional-stops.js";
import { namedFleets, onlyFleet, planStops } from "./stops.js";

const STOPS_MAX = 2048;

export interface Route {
  to: Address<"Ticket">;
  /** It also says what the route has left out. */
  spec: AllocationSpec;
  /** Made for each resend, which so brings the Ticket news of silent clusters. */
  opening(): Pick<TicketOpen, "stops" | "clusters">;
  /** In place of "no server". The Ticket is still asked, since the id may have been granted before. */
  refusal?: Failure;
}

export async function routeAcrossFleets(
  model: ReadModel,
  namespace: string,
  spec: AllocationSpec,
  requestId: string,
): Promise<Route | Failure> {
  const { selectors, regions } = spec;
  const isKnown = (fleet: string): boolean => model.get("Fleet", namespace, fleet) !== undefined;
  const poolOfServer = (name: string): string | undefined => model.get("GameServer", namespace, name)?.pool;
  const namesWhatIsKnown = (selector: AllocationSelector): boolean | undefined =>
    selector.gameServerName === undefined
      ? namedFleets(selector)?.every(isKnown)
      : poolOfServer(selector.gameServerName) !== undefined;
  try {
    // A fleet that was made a moment ago, through another gateway, may be the one that matches.
    if (!model.isReady() || !selectors.every(namesWhatIsKnown)) await model.sync();
  } catch (error) {
    return failureOf(error);
  }
  const pools = poolsOf(model, namespace);
  const among = (includes: (pool: string) => boolean): TicketStop[] | undefined =>
    planStops(selectors, new Map([...pools].filter(([pool]) => includes(pool))), STOPS_MAX, poolOfServer);
  const regional = regions && planRegionalStops(regions, regionsOfPools(model, namespace), among, STOPS_MAX);
  const stops = regions ? regional?.stops : planStops(selectors, pools, STOPS_MAX, poolOfServer);
  const tooMany = `selectors would search fleets more than ${STOPS_MAX} times: use fewer, or name the fleets in them`;
  if (!stops) return failure("Invalid", tooMany, "selectors");
  return {
    to: { kind: "Ticket", namespace, name: requestId },
    spec: regional ? { ...spec, regions: regional.regions } : spec,
    opening: () => ({ stops }),
  };
}

export async function routeAcrossClusters(
  model: ReadModel,
  debts: Debts,
  namespace: string,
  spec: AllocationSpec,
  id: { requestId: string; isAnonymous: boolean },
): Promise<Route | Failure> {
  try {
    await model.sync();
  } catch (error) {
    return failureOf(error);
  }
  const field = "multiClusterSetting.policySelector";
  const policies = policiesFor(model, namespace, spec.multiClusterSetting?.policySelector);
  const localRegions = (local: string): Set<string | undefined> =>
    new Set([...regionsOfPools(model, local).values()].flatMap((regions) => [...regions]));
  const { stops, regions } = planClusters(policies, { ...id, regions: spec.regions }, localRegions);
  if (stops.length > CLUSTER_STOPS_MAX)
    return failure("Invalid", `${field} would ask clusters more than ${CLUSTER_STOPS_MAX} times: select fewer`, field);
  const fleet = onlyFleet(spec.selectors);
  // It begins with Agones' words.
  const none =
    `no multi-cluster allocation policy is specified: ${field} matches no GameServerAllocationPolicy in ` +
    `namespace "${namespace}". Create one, or remove multiClusterSetting`;
  return {
    to: clusterTicketAddress(namespace, id.requestId),
    spec: regions ? { ...spec, regions } : spec,
    opening: () => ({ stops: [], clusters: { stops, fleet, skipped: debts.skippedAmong(namespace, stops) } }),
    refusal: policies.length === 0 ? failure("Invalid", none, field) : undefined,
  };
}
