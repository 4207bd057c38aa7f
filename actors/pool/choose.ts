/** Picks the server for an allocation. The cost follows the number of sets, not of servers or hosts. */
import type { Audience } from "../../protocol/messages/index.js";
import type { PoolData } from "../../protocol/records/index.js";
import {
  allowedRegion,
  REVISION_LABEL,
  ROLE_LABEL,
  type AllocationSelector,
  type AllocationSpec,
} from "../../protocol/resources/index.js";
import type { ServerRecord } from "../game-server/states.js";
import type { HostAvailability, HostsView } from "../env.js";
import { NO_HOST } from "./inventory/host-loads.js";
import type { Candidate } from "./inventory/host-ranking.js";
import type { PoolInventory } from "./inventory/pool-inventory.js";
import { candidateOrder } from "./inventory/selection.js";
import type { SetInventory } from "./inventory/set-inventory.js";
import { asksForRoom, groupAskedFor, findMatching, isPreviewAllocation, requiredValue } from "./matching.js";
import { regionOfSet, regionsInPool } from "./regions.js";

export interface PoolView {
  inventory: PoolInventory;
  hosts: Pick<HostsView, "availability">;
}

export interface Choice {
  server?: ServerRecord;
  /** The canary's credit after this allocation, if it counts. */
  credit?: number;
  /** A server that matches is on a host that has yet to say what it runs, so a refusal would be premature. */
  awaitsHost?: boolean;
}

export function audienceOf(set: SetInventory, selector: AllocationSelector): Audience {
  if (set.record?.data.meta.deletedAt !== undefined) return "nobody";
  const routing = set.record?.data.routing;
  const group = groupAskedFor(selector);
  // A match that `undo --now` has barred is still found by its name.
  if (routing?.allocated === "nobody" && group === "allocated" && selector.gameServerName !== undefined)
    return routing.role === "preview" ? "preview" : "ordinary";
  return routing?.[group] ?? "ordinary";
}

/** The plan's sets in its order, then any others. */
function setsInOrder({ plan }: PoolData, { sets }: PoolInventory): SetInventory[] {
  if (!plan || sets.size === 1) return [...sets.values()];
  return [...new Set([...plan.sets.flatMap(({ name }) => sets.get(name) ?? []), ...sets.values()])];
}

/** So few hosts are compared sooner than they are kept in order. */
const RANKED_HOSTS_MIN = 8;

function availabilityOf(host: string, { hosts }: PoolView): HostAvailability {
  return host === NO_HOST ? "usable" : hosts.availability(host);
}

/** The set's best server on a usable host where an index knows it, and otherwise its first on each host. */
function headsOf(
  set: SetInventory,
  selector: AllocationSelector,
  spec: AllocationSpec,
  view: PoolView,
): ServerRecord[] {
  const found = findMatching(set, selector, spec);
  if (Array.isArray(found)) return found;
  if (found.byHost.size < RANKED_HOSTS_MIN) return found.heads();
  const best = found.ranking(spec, view.inventory.loads).first((host) => availabilityOf(host, view) === "usable");
  return best ? [best] : found.heads();
}

/** A host that is draining or emptying is the last resort. */
function bestOf(
  sets: SetInventory[],
  selector: AllocationSelector,
  spec: AllocationSpec,
  view: PoolView,
  choice: Choice,
): ServerRecord | undefined {
  const order = candidateOrder(spec);
  let best: (Candidate & { leaving: number }) | undefined;
  for (const set of sets) {
    for (const head of headsOf(set, selector, spec, view)) {
      const host = head.data.host ?? NO_HOST;
      const availability = availabilityOf(host, view);
      if (availability === "unsynced") choice.awaitsHost = true;
      if (availability === "unsynced" || availability === "silent") continue;
      const leaving = Number(availability !== "usable");
      // Its record says that it is closed only a moment after the drain, or the match, has begun.
      if (availability === "draining" && head.state === "Allocated" && asksForRoom(head, selector)) continue;
      const { allocated, live } = view.inventory.loads.on(host);
      const candidate = { head, allocated, live, leaving };
      if (!best || (leaving - best.leaving || order(candidate, best)) < 0) best = candidate;
    }
  }
  return best?.head;
}

export function chooseServer(pool: PoolData, spec: AllocationSpec, view: PoolView): Choice {
  const choice: Choice = {};
  const sets = setsInOrder(pool, view.inventory);
  const { regions } = spec;
  if (!regions) return chooseAmong(sets, pool, spec, view, choice);
  for (const region of regionsInPool(regions, view.inventory)) {
    const inRegion = sets.filter((set) => allowedRegion(regions, regionOfSet(set)) === region);
    if (chooseAmong(inRegion, pool, spec, view, choice).server) break;
  }
  return choice;
}

function chooseAmong(
  sets: SetInventory[],
  pool: PoolData,
  spec: AllocationSpec,
  view: PoolView,
  choice: Choice,
): Choice {
  const audience = isPreviewAllocation(spec) ? "preview" : "ordinary";
  const weight = pool.plan?.canaryWeight ?? 0;
  for (const selector of spec.selectors) {
    const open = sets.filter((set) => audienceOf(set, selector) === audience);
    // Among matches in progress, and among sets without a fleet, no revision is preferred.
    if (groupAskedFor(selector) === "allocated" || !pool.plan) {
      choice.server = bestOf(open, selector, spec, view, choice);
      if (choice.server) return choice;
      continue;
    }
    const isWeighted =
      weight > 0 &&
      audience === "ordinary" &&
      selector.gameServerName === undefined &&
      requiredValue(selector, ROLE_LABEL) === undefined &&
      requiredValue(selector, REVISION_LABEL) === undefined;
    if (isWeighted) {
      const isCanarysTurn = pool.credit + weight >= 100;
      const isChosenSide = (set: SetInventory): number =>
        Number((set.record?.data.routing?.role === "canary") === isCanarysTurn);
      open.sort((left, right) => isChosenSide(right) - isChosenSide(left));
    }
    for (const set of open) {
      choice.server = bestOf([set], selector, spec, view, choice);
      if (!choice.server) continue;
      if (isWeighted) choice.credit = (pool.credit + weight) % 100;
      return choice;
    }
  }
  return choice;
}
