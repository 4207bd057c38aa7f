/** The route of a search with latencies: region by region, and within each as any search goes. */
import { LOOSE_POOL } from "../../../protocol/addresses.js";
import type { TicketStop } from "../../../protocol/records/index.js";
import { allowedRegion, regionOf, withLeftOut, type RegionChoice } from "../../../protocol/resources/index.js";
import type { ReadModel } from "../read-model/read-model.js";

/** A Ticket stores them again at each stop. */
const LEFT_OUT_KEPT_MAX = 80;

/** A pool is in two while a release moves its fleet. Undefined stands for servers that name no region. */
export type PoolRegions = Map<string, Set<string | undefined>>;

export function regionsOfPools(model: Pick<ReadModel, "list">, namespace: string): PoolRegions {
  const pools: PoolRegions = new Map();
  const add = (pool: string, region: string | undefined): void =>
    void pools.set(pool, (pools.get(pool) ?? new Set<string | undefined>()).add(region));
  for (const { name, data } of model.list("Fleet", namespace))
    add(name, regionOf(data.spec.template.spec.template.spec));
  for (const { pool = LOOSE_POOL, data } of model.list("GameServerSet", namespace)) {
    if (pool === LOOSE_POOL || data.status.replicas > 0) add(pool, regionOf(data.spec.template.spec.template.spec));
  }
  return pools;
}

/**
 * `plan` gives the stops among the pools that pass its test, or undefined if they are too many. `regions` in the result
 * also says why pools that the selectors allow are left out.
 */
export function planRegionalStops(
  choice: RegionChoice,
  pools: PoolRegions,
  plan: (includes: (pool: string) => boolean) => TicketStop[] | undefined,
  stopsMax: number,
): { stops: TicketStop[]; regions: RegionChoice } | undefined {
  const regionsOf = (pool: string): (string | undefined)[] => [...(pools.get(pool) ?? [undefined])];
  const allowedOf = (pool: string): (string | undefined)[] =>
    regionsOf(pool).map((each) => allowedRegion(choice, each));
  const stops: TicketStop[] = [];
  for (const region of choice.order) {
    const inRegion = plan((pool) => allowedOf(pool).includes(region));
    if (!inRegion || stops.push(...inRegion.map((stop) => ({ ...stop, region }))) > stopsMax) return undefined;
  }
  let regions = choice;
  for (const { pool } of plan((each) => allowedOf(each).every((region) => region === undefined)) ?? []) {
    if (Object.keys(regions.leftOut ?? {}).length >= LEFT_OUT_KEPT_MAX) break;
    const owner = pool === LOOSE_POOL ? "a server without a fleet" : `fleet ${pool}`;
    for (const region of regionsOf(pool)) regions = withLeftOut(regions, owner, region);
  }
  return { stops, regions };
}
