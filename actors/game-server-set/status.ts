import type { SetReport, SetStatus } from "../../protocol/messages/index.js";
import type { GameServerSetData } from "../../protocol/records/index.js";
import type { GameServerSpec } from "../../protocol/resources/index.js";
import type { Group } from "../game-server/states.js";
import type { SetInventory } from "../pool/inventory/set-inventory.js";
import { OccupancySums } from "../pool/inventory/sums.js";

export const EMPTY_STATUS: SetStatus = {
  replicas: 0,
  readyReplicas: 0,
  reservedReplicas: 0,
  allocatedReplicas: 0,
  shutdownReplicas: 0,
  starting: 0,
  unplaced: 0,
  lost: 0,
  created: 0,
  failures: 0,
  ordinaryAllocations: 0,
  allocations: 0,
};

export function occupancyOver(
  { counters, lists, players, probe }: Pick<GameServerSpec, "counters" | "lists" | "players" | "probe">,
  set: SetInventory,
  groups: Group[],
): SetReport["heldOccupancy"] {
  const parts = groups.map((group) => set.sums[group]);
  const started = groups.filter((group) => group === "ready" || group === "reserved" || group === "allocated");
  const startedParts = started.map((group) => set.sums[group]);
  return {
    counters: OccupancySums.aggregate("counters", counters, parts, set.sums.allocated),
    lists: OccupancySums.aggregate("lists", lists, parts, set.sums.allocated),
    players: (players ?? probe?.query) && OccupancySums.total(startedParts, "players"),
  };
}

export function statusOf(data: GameServerSetData, set: SetInventory): SetStatus {
  const { unplaced, starting, ready, reserved, allocated, lost, stopping } = set.groups;
  return {
    replicas: set.size - stopping.size - lost.size,
    readyReplicas: ready.size,
    reservedReplicas: reserved.size,
    allocatedReplicas: allocated.size,
    shutdownReplicas: stopping.size,
    starting: unplaced.size + starting.size,
    unplaced: unplaced.size,
    lost: lost.size,
    created: data.status.created,
    failures: data.status.failures,
    ordinaryAllocations: set.ordinaryAllocations,
    allocations: set.allocations,
    matchesBegun: set.matchesBegun.total,
    ...occupancyOver(data.spec.template.spec, set, [
      "unplaced",
      "starting",
      "ready",
      "reserved",
      "allocated",
      "failed",
    ]),
  };
}
