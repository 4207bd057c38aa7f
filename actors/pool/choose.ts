/** Picks the server for an allocation. The cost follows the number of sets and hosts, not of servers. */
import { LOOSE_POOL } from "../../protocol/addresses.js";
import type { Audience } from "../../protocol/messages/index.js";
import type { PoolData } from "../../protocol/records/index.js";
import {
  REVISION_LABEL,
  ROLE_LABEL,
  type AllocationSelector,
  type AllocationSpec,
} from "../../protocol/resources/index.js";
import type { ServerRecord } from "../game-server/states.js";
import type { HostsView } from "../env.js";
import type { PoolInventory } from "./inventory/pool-inventory.js";
import { byName, byPriorities, NO_HOST } from "./inventory/selection.js";
import type { SetInventory } from "./inventory/set-inventory.js";
import { groupAskedFor, isPreviewAllocation, requiredValue, selectMatching } from "./matching.js";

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

function audienceOf(set: SetInventory, selector: AllocationSelector): Audience {
  if (set.record?.data.meta.deletedAt !== undefined) return "nobody";
  return set.record?.data.routing?.[groupAskedFor(selector)] ?? "ordinary";
}

/** The plan's sets in its order, then any others. */
function setsInOrder({ plan }: PoolData, { sets }: PoolInventory): SetInventory[] {
  if (!plan || sets.size === 1) return [...sets.values()];
  return [...new Set([...plan.sets.flatMap(({ name }) => sets.get(name) ?? []), ...sets.values()])];
}

/** Priorities come first, then the host, then the name. A draining host is the last resort. */
function bestOf(
  sets: SetInventory[],
  selector: AllocationSelector,
  spec: AllocationSpec,
  view: PoolView,
  choice: Choice,
): ServerRecord | undefined {
  const priority = spec.priorities?.length ? byPriorities(spec.priorities) : undefined;
  const busiestFirst = spec.scheduling === "Distributed" ? 1 : -1;
  let best: ServerRecord | undefined;
  let [bestDraining, bestAllocated, bestLive] = [0, 0, 0];
  for (const set of sets) {
    for (const [host, servers] of selectMatching(set, selector, spec.priorities).byHost) {
      const availability = host === NO_HOST ? "usable" : view.hosts.availability(host);
      if (availability === "unsynced") choice.awaitsHost = true;
      if (availability === "unsynced" || availability === "silent") continue;
      const head = servers.minKey() as ServerRecord;
      const { allocated, live } = view.inventory.loadOn(host);
      const draining = Number(availability === "draining");
      const order = !best
        ? -1
        : draining - bestDraining ||
          priority?.(head, best) ||
          busiestFirst * (allocated - bestAllocated) ||
          bestLive - live ||
          byName(head, best);
      if (order < 0) [best, bestDraining, bestAllocated, bestLive] = [head, draining, allocated, live];
    }
  }
  return best;
}

export function chooseServer(pool: PoolData, spec: AllocationSpec, view: PoolView): Choice {
  const choice: Choice = {};
  const audience = isPreviewAllocation(spec) ? "preview" : "ordinary";
  const sets = setsInOrder(pool, view.inventory);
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

/** Counts the servers by the first test that they fail. */
function missesOf(selector: AllocationSelector, audience: Audience, view: PoolView): string {
  const { gameServerState, matchLabels, matchExpressions } = selector;
  const misses = { state: 0, role: 0, labels: 0, occupancy: 0, host: 0 };
  for (const set of view.inventory.sets.values()) {
    const inState = set.groups[groupAskedFor(selector)].size;
    misses.state += set.size - inState;
    if (inState === 0) continue;
    if (audienceOf(set, selector) !== audience) {
      misses.role += inState;
      continue;
    }
    const withLabels = selectMatching(set, { gameServerState, matchLabels, matchExpressions }).size;
    const matching = selectMatching(set, selector).size;
    misses.labels += inState - withLabels;
    misses.occupancy += withLabels - matching;
    misses.host += matching;
  }
  const words: [number, string][] = [
    [misses.state, `not in state ${gameServerState}`],
    [misses.role, `in a revision that takes no ${audience} allocations`],
    [misses.labels, "without the labels"],
    [misses.occupancy, "outside the counter, list or player limits"],
    [misses.host, "on a silent host"],
  ];
  return words.flatMap(([count, text]) => (count > 0 ? `${count} ${text}` : [])).join(", ");
}

const SELECTORS_EXPLAINED_MAX = 3;

export function explainMiss(poolName: string, spec: AllocationSpec, view: PoolView): string {
  const sets = [...view.inventory.sets.values()];
  const total = sets.reduce((sum, set) => sum + set.size, 0);
  const owner = poolName === LOOSE_POOL ? "without a fleet" : `of fleet ${poolName}`;
  if (total === 0) return `there are no servers ${owner}`;
  const audience = isPreviewAllocation(spec) ? "preview" : "ordinary";
  const label = (index: number): string => (spec.selectors.length > 1 ? `selector ${index + 1}: ` : "");
  const explained = spec.selectors.slice(0, SELECTORS_EXPLAINED_MAX);
  const misses = explained.map((selector, index) => label(index) + missesOf(selector, audience, view));
  return `none of the ${total} servers ${owner} matches: ${misses.join("; ")}`;
}
