/** Why a pool has no server for a request, in words. */
import { LOOSE_POOL } from "../../protocol/addresses.js";
import type { Audience } from "../../protocol/messages/index.js";
import {
  allowedRegion,
  withLeftOut,
  withRegionsLeftOut,
  type AllocationSelector,
  type AllocationSpec,
} from "../../protocol/resources/index.js";
import { groupOf } from "../game-server/states.js";
import { audienceOf, type PoolView } from "./choose.js";
import type { SetInventory } from "./inventory/set-inventory.js";
import { groupAskedFor, isPreviewAllocation, selectMatching } from "./matching.js";
import { regionOfSet } from "./regions.js";

const SELECTORS_EXPLAINED_MAX = 3;

/** Counts the servers by the first test that they fail. */
function missesOf(selector: AllocationSelector, audience: Audience, sets: SetInventory[], view: PoolView): string {
  const { gameServerState, gameServerName, matchLabels, matchExpressions } = selector;
  const misses = { state: 0, role: 0, labels: 0, occupancy: 0, closed: 0, host: 0 };
  for (const set of sets) {
    const inState = gameServerName ? 1 : set.groups[groupAskedFor(selector)].size;
    if (!gameServerName) misses.state += set.size - inState;
    if (inState === 0) continue;
    if (audienceOf(set, selector) !== audience) {
      misses.role += inState;
      continue;
    }
    const withLabels = selectMatching(set, { gameServerState, gameServerName, matchLabels, matchExpressions }).size;
    const withRoom = selectMatching(set, selector, { evenIfClosed: gameServerState === "Allocated" }).size;
    const onSilentHosts = [...selectMatching(set, selector).byHost]
      .filter(([host]) => view.hosts.availability(host) !== "draining")
      .reduce((sum, [, servers]) => sum + servers.size, 0);
    misses.labels += inState - withLabels;
    misses.occupancy += withLabels - withRoom;
    misses.closed += withRoom - onSilentHosts;
    misses.host += onSilentHosts;
  }
  const words: [number, string][] = [
    [misses.state, `not in state ${gameServerState}`],
    [misses.role, `in a revision that takes no ${audience} allocations`],
    [misses.labels, "without the labels"],
    [misses.occupancy, "outside the counter, list or player limits"],
    [misses.closed, "closed to new players"],
    [misses.host, "on a silent host"],
  ];
  return words.flatMap(([count, text]) => (count === 0 ? [] : gameServerName ? text : `${count} ${text}`)).join(", ");
}

function explainSelector(
  selector: AllocationSelector,
  audience: Audience,
  sets: SetInventory[],
  view: PoolView,
): string {
  const { gameServerName: name, gameServerState } = selector;
  if (name === undefined) return missesOf(selector, audience, sets, view);
  for (const set of sets) {
    const [server] = set.named(name);
    if (!server) continue;
    if (groupOf(server) === groupAskedFor(selector)) return `${name} is ${missesOf(selector, audience, [set], view)}`;
    if (server.data.lost) return `${name} is on a lost host`;
    const remedy = server.state === "Allocated" ? ": add gameServerState: Allocated to join it" : "";
    return `${name} is ${server.state}, not ${gameServerState}${remedy}`;
  }
  return `none is named ${name}`;
}

export function explainMiss(poolName: string, spec: AllocationSpec, view: PoolView): string {
  const sets = [...view.inventory.sets.values()];
  const { regions } = spec;
  if (!regions) return explainAmong(sets, poolName, spec, view);
  const owner = poolName === LOOSE_POOL ? "a server without a fleet" : `fleet ${poolName}`;
  const inRegions = sets.filter((set) => allowedRegion(regions, regionOfSet(set)) !== undefined);
  if (inRegions.length > 0 || sets.length === 0)
    return withRegionsLeftOut(explainAmong(inRegions, poolName, spec, view), regions);
  const explained = sets.reduce((choice, set) => withLeftOut(choice, owner, regionOfSet(set)), regions);
  return withRegionsLeftOut(`${owner} is in no region that may be used`, explained);
}

function explainAmong(sets: SetInventory[], poolName: string, spec: AllocationSpec, view: PoolView): string {
  const total = sets.reduce((sum, set) => sum + set.size, 0);
  const owner = poolName === LOOSE_POOL ? "without a fleet" : `of fleet ${poolName}`;
  if (total === 0) return `there are no servers ${owner}`;
  const audience = isPreviewAllocation(spec) ? "preview" : "ordinary";
  const label = (index: number): string => (spec.selectors.length > 1 ? `selector ${index + 1}: ` : "");
  const explained = spec.selectors.slice(0, SELECTORS_EXPLAINED_MAX);
  const misses = explained.map((selector, index) => label(index) + explainSelector(selector, audience, sets, view));
  return `none of the ${total} servers ${owner} matches: ${misses.join("; ")}`;
}
