/** The room in a pool's matches that no new player can have, and that autoscalers therefore must not count. */
import type { ClosedRoom } from "../../protocol/messages/index.js";
import { isClosed } from "../../protocol/views/game-server.js";
import { groupOf } from "../game-server/states.js";
import type { PoolView } from "./choose.js";
import type { SetInventory } from "./inventory/set-inventory.js";
import { OccupancySums } from "./inventory/sums.js";

function openOnSilentHosts(set: SetInventory, { hosts }: PoolView): OccupancySums {
  const sums = new OccupancySums();
  const silent = [...set.onHost.keys()].filter((host) => hosts.availability(host) === "silent");
  if (silent.length === 0) return sums;
  const { byHost } = set.select({
    key: "open matches",
    source: () => set.all(["allocated", "reserved"]),
    passes: (server) => ["allocated", "reserved"].includes(groupOf(server)) && !isClosed(server, set.record),
  });
  for (const host of silent) for (const { data } of byHost.get(host)?.keys() ?? []) sums.add(data, 1n);
  return sums;
}

export function closedRoomOf(view: PoolView): ClosedRoom | undefined {
  const parts = [...view.inventory.sets.values()].flatMap((set) =>
    (set.record?.data.routing?.allocated ?? "ordinary") === "ordinary"
      ? [set.closedSums, openOnSilentHosts(set, view)]
      : [set.sums.allocated, set.sums.reserved],
  );
  const [counters, lists] = [OccupancySums.room(parts, "counters"), OccupancySums.room(parts, "lists")];
  const players = OccupancySums.room(parts, "players")?.[""];
  return counters || lists || players ? { counters, lists, players } : undefined;
}
