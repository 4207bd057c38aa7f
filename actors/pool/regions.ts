/** Which of a pool's sets a request with latencies may use. A release may move a fleet, so each set has its own region. */
import { allowedRegion, regionOf, type AllocationRequest, type RegionChoice } from "../../protocol/resources/index.js";
import type { PoolInventory } from "./inventory/pool-inventory.js";
import type { SetInventory } from "./inventory/set-inventory.js";

export function regionOfSet({ record }: SetInventory): string | undefined {
  return record && regionOf(record.data.spec.template.spec.template.spec);
}

/** The regions of the choice in which the pool has a set, in the choice's order. */
export function regionsInPool(choice: RegionChoice, { sets }: PoolInventory): string[] {
  const present = [...sets.values()].map((set) => allowedRegion(choice, regionOfSet(set)));
  return choice.order.filter((region) => present.includes(region));
}

/** To wait would make an autoscaler add servers that the request cannot use. A pool without sets may yet get one. */
export function isOutsideRegions({ spec: { regions } }: AllocationRequest, inventory: PoolInventory): boolean {
  return regions !== undefined && inventory.sets.size > 0 && regionsInPool(regions, inventory).length === 0;
}

/** Without the regions that the pool is not in, so that parties with different latencies share one queue. */
export function asWaiting(request: AllocationRequest, inventory: PoolInventory): AllocationRequest {
  const { regions } = request.spec;
  if (!regions || inventory.sets.size === 0) return request;
  return { ...request, spec: { ...request.spec, regions: { ...regions, order: regionsInPool(regions, inventory) } } };
}
