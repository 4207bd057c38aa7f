/** A Fleet's `status.allocations`, and the names of what it makes. */
import { expect, test } from "vitest";
import { admit, parseLabelSelector } from "../../protocol/resources/index.js";
import { resourceOf } from "../../protocol/views/resource.js";
import { fleet, World } from "../support/world.js";

const allocationsOf = (world: World) => world.get("Fleet", "arena")?.data.status.allocations;

async function settled(world: World): Promise<number | undefined> {
  await world.advance(10_000);
  return allocationsOf(world);
}

async function arenaOf(replicas: number): Promise<World> {
  const world = await World.start();
  await world.apply(fleet("arena", replicas));
  await world.untilCensus({ Ready: replicas });
  return world;
}

test("allocations counts matches and not joins, outlives their set, and starts again with a new fleet", async () => {
  const world = await arenaOf(3);
  expect(allocationsOf(world)).toBe(0);
  const grants = [await world.allocate("arena"), await world.allocate("arena")];
  expect((await world.allocate("arena", { selectors: [{ gameServerState: "Allocated" }] })).state).toBe("Allocated");
  expect(await settled(world)).toBe(2);

  const [{ name: firstSet }] = world.all("GameServerSet") as [any];
  await world.apply(fleet("arena", 3, { image: "game:2", spec: { revisionHistoryLimit: 0 } }));
  for (const { gameServerName } of grants) world.endMatch(gameServerName);
  await world.until(() => !world.all("GameServerSet").some(({ name }) => name === firstSet), "the old set is gone");
  await world.untilCensus({ Ready: 3 });
  await world.allocate("arena");
  expect(await settled(world)).toBe(3);

  await world.delete("Fleet", "arena");
  await world.until(() => !world.get("Fleet", "arena"), "the fleet is gone");
  await world.apply(fleet("arena", 1));
  expect(await settled(world)).toBe(0);
});

test("a grant just before a crash is counted once, and a dry run not at all", async () => {
  const world = await arenaOf(4);
  await world.allocate("arena");
  expect(await settled(world)).toBe(1);
  await world.allocate("arena");
  await world.allocate("arena");
  expect(world.all("GameServerSet")[0]!.data.status.allocatedReplicas).toBeLessThan(3);
  await world.restartControlPlane();
  expect(await settled(world)).toBe(3);

  const [match] = world.servers({ state: "Allocated" });
  const dryRun = { type: "api.delete", writeId: "w", uid: match!.data.meta.uid, dryRun: true, matches: "end" } as const;
  expect((await world.ask(match!, dryRun)).error).toBeUndefined();
  await world.allocate("arena");
  await world.restartControlPlane();
  expect(await settled(world)).toBe(4);
});

test("the sets and servers of fleets with long names fit in a label, and stay apart", async () => {
  const world = await World.start();
  const names = ["a".repeat(57), "a".repeat(59), `${"a".repeat(62)}1`, `${"a".repeat(62)}2`, `${"ab.".repeat(20)}c`];
  for (const name of names) await world.apply(fleet(name, 1));
  await world.untilCensus({ Ready: names.length });
  const sets = world.all("GameServerSet");
  expect(new Set(sets.map(({ name }) => name.slice(0, -5))).size).toBe(names.length);
  expect(sets.find(({ pool }) => pool === names[0])!.name).toMatch(/^a{57}-\w{5}$/);
  for (const server of world.servers()) {
    const set = sets.find(({ name }) => name === server.data.set)!;
    expect([set.name.length, server.name.length].filter((length) => length > 63)).toEqual([]);
    const previous = resourceOf(server, set);
    expect(admit(previous, { previous })).toMatchObject({ ok: true });
  }
});

test("a stored set with a longer name can still be written, as can its servers, and be selected", async () => {
  const world = await arenaOf(1);
  const name = `${"a".repeat(63)}-bcdfg`;
  const set = { ...world.all("GameServerSet")[0]!, name };
  const server = world.servers()[0]!;
  for (const previous of [resourceOf(set), resourceOf({ ...server, data: { ...server.data, set: name } }, set)])
    expect(admit(previous, { previous })).toMatchObject({ ok: true });
  expect(parseLabelSelector(`agones.dev/gameserverset=${name}`).ok).toBe(true);
  expect(admit(resourceOf(set)).ok).toBe(false);
});
