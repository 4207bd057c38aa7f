import { expect, test } from "vitest";
import { fleet, World } from "../support/world.js";

function bulky(revision: number, spec: object = {}): any {
  const manifest = fleet("arena", 12, { image: `game:${revision}`, spec });
  manifest.spec.template.metadata.annotations = { notes: "x".repeat(90 * 1024) };
  return manifest;
}

/** Each revision keeps a match, and so its set: together their records are larger than a turn. */
async function withEightRevisions(): Promise<World> {
  const world = await World.start();
  const spec = { strategy: { type: "Recreate" } };
  for (let revision = 1; revision <= 8; revision++) {
    await world.apply(bulky(revision, { ...spec, replicas: revision }));
    await world.until(() => world.all("GameServerSet").length === revision, "the new set");
    await world.until(() => world.census().Ready === 1, "its server");
    expect((await world.allocate("arena")).state).toBe("Allocated");
  }
  return world;
}

test("a fleet with many large revisions can be changed and deleted", async () => {
  const world = await withEightRevisions();
  await world.apply(bulky(8, { strategy: { type: "Recreate" }, replicas: 9, scheduling: "Distributed" }));
  await world.untilCensus({ Allocated: 8, Ready: 1 });
  expect(world.all("GameServerSet").map(({ data }) => data.spec.scheduling)).toEqual(Array(8).fill("Distributed"));

  await world.delete("Fleet", "arena");
  await world.until(() => !world.get("Fleet", "arena"), "the fleet to go");
  expect([...world.all("GameServer"), ...world.all("GameServerSet")]).toEqual([]);
});

test("a plan that reached only some sets before a crash reaches the rest after it", async () => {
  const world = await withEightRevisions();
  const changed = () => world.all("GameServerSet").filter(({ data }) => data.spec.scheduling === "Distributed").length;
  void world.sendApply(bulky(8, { strategy: { type: "Recreate" }, replicas: 8, scheduling: "Distributed" }));
  await world.until(() => changed() > 0, "the first sets");
  expect(changed()).toBeLessThan(8);
  // A resent plan would mend it too, but the Fleet stops sending as soon as the pool reports.
  world.network.intercept = ({ subject }) => subject.includes(".Pool.");
  world.killSupervisor("supervisor-0");
  await world.advance(1000);
  expect(changed()).toBeLessThan(8);
  world.startSupervisor("supervisor-0");
  await world.until(() => changed() === 8, "the other sets");
});

test("fleets whose longest names differ only at the end cannot give two servers one name", async () => {
  const world = await World.start();
  for (const last of ["a", "b"]) await world.apply(fleet("x".repeat(62) + last, 1));
  await world.untilCensus({ Ready: 2 });
  const names = world.servers().map(({ name }) => name);
  expect(names.map(({ length }) => length)).toEqual([63, 63]);
  expect(names[0]!.slice(0, -5)).not.toBe(names[1]!.slice(0, -5));
});

test("a report of many revisions with a thousand counters and lists each fits in a message, and adds up", async () => {
  const world = await World.start();
  let largest = 0;
  world.network.intercept = ({ data }) => void (largest = Math.max(largest, data.length));
  const each = (value: object) => Object.fromEntries(Array.from({ length: 1000 }, (_, at) => [`key-${at}`, value]));
  const server = { counters: each({ count: 1, capacity: 3 }), lists: each({ capacity: 2 }) };
  for (let revision = 1; revision <= 5; revision++) {
    await world.apply(
      fleet("arena", revision, { image: `game:${revision}`, server, spec: { strategy: { type: "Recreate" } } }),
    );
    await world.until(() => world.all("GameServerSet").length === revision && world.census().Ready === 1, "a server");
    await world.allocate("arena");
  }
  const status = () => world.get("Fleet", "arena")!.data.status;
  await world.until(() => status().allocatedReplicas === 5, "the report");
  expect(status().counters!["key-999"]).toEqual({ count: 5, capacity: 15, allocatedCount: 5, allocatedCapacity: 15 });
  expect(largest).toBeLessThan(2 ** 20);
});
