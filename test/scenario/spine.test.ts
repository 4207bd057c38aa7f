import { expect, test } from "vitest";
import { fleet, World } from "../support/world.js";

test("a fleet comes up, gives a server, and replaces it when the match ends", async () => {
  const world = await World.start();
  await world.apply(fleet("arena", 3));
  await world.untilCensus({ Ready: 3 });
  const granted = await world.allocate("arena");
  expect(granted).toMatchObject({ state: "Allocated", address: "127.0.0.1", nodeName: "host-0" });
  expect(world.census()).toEqual({ Ready: 2, Allocated: 1 });

  world.endMatch(granted.gameServerName);
  await world.untilCensus({ Ready: 3 });
  expect(world.get("GameServer", granted.gameServerName)).toBeUndefined();
  expect([...world.hosts.get("host-0")!.runtime.running()]).toHaveLength(3);
});

test("a match, and the answer to its request, outlive the control plane", async () => {
  const world = await World.start();
  await world.apply(fleet("arena", 3));
  await world.untilCensus({ Ready: 3 });
  const granted = await world.allocate("arena", { requestId: "match-1" });
  await world.restartControlPlane();
  expect(await world.allocate("arena", { requestId: "match-1" })).toEqual(granted);
  expect((await world.allocate("arena")).state).toBe("Allocated");
  await world.advance(60_000);
  expect(world.census()).toEqual({ Ready: 1, Allocated: 2 });
});

test("deleting a fleet leaves no server, process or set", async () => {
  const world = await World.start({ supervisors: 3, hosts: 2 });
  await world.apply(fleet("arena", 5));
  await world.untilCensus({ Ready: 5 });
  await world.allocate("arena");
  await world.delete("Fleet", "arena");
  await world.until(() => !world.get("Fleet", "arena"), "the fleet to go");
  expect([...world.all("GameServer"), ...world.all("GameServerSet")]).toEqual([]);
  expect([...world.hosts.values()].flatMap(({ runtime }) => [...runtime.running()])).toEqual([]);
});
