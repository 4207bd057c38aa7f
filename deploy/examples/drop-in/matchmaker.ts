// The backfill of a drop-in game: it seats a party in a running match, or else in a new one.
import type { Allocation, StadionClient } from "stadion";

export function seatParty(stadion: StadionClient, party: { id: string; size: number }): Promise<Allocation> {
  const withRoom = { counters: { seats: { minAvailable: party.size } } };
  return stadion.allocate({
    fleet: "drop-in",
    // A retry under the party's own id takes no second set of seats.
    requestId: party.id,
    // Long enough for a server to start. While the party waits, the autoscaler keeps one coming.
    waitSeconds: 30,
    selectors: [{ gameServerState: "Allocated", ...withRoom }, withRoom],
    // The fullest match comes first, so that the others can empty and end.
    priorities: [{ type: "Counter", key: "seats", order: "Ascending" }],
    counters: { seats: { action: "Increment", amount: party.size } },
  });
}
