/** Explanations of records that the actors themselves made, so that the two agree on every reason's code. */
import { expect, test } from "vitest";
import { explain, type Facts } from "../../actors/explain/index.js";
import { fleet, World } from "../support/world.js";

const causesOfFleet = (world: World, outageOf?: Facts["outageOf"]) => explainFleet(world, outageOf).causes;

function explainFleet(world: World, outageOf: Facts["outageOf"] = () => undefined) {
  const facts = {
    now: world.clock.now(),
    get: (kind, _namespace, name) => world.get(kind, name),
    list: (kind) => world.all(kind),
    eventsAbout: () => [],
    outageOf,
  } as Facts;
  return explain({ kind: "Fleet", namespace: "default", name: "arena" }, facts)!;
}

test("a strict Recreate says that it waits for an old match", async () => {
  const spec = { strategy: { type: "Recreate", recreate: { strict: true } } };
  const world = await World.start();
  await world.apply(fleet("arena", 2, { spec }));
  await world.untilCensus({ Ready: 2 });
  await world.allocate("arena");
  await world.apply(fleet("arena", 2, { spec, image: "game:2" }));
  await world.advance(5000);
  expect(causesOfFleet(world)[0]).toMatchObject({
    code: "Waiting",
    message: expect.stringContaining("another template"),
    nextStep: expect.stringContaining("Strict Recreate"),
  });
});

test("a fleet says why the servers of its silent hosts are not replaced", async () => {
  const world = await World.start({ hosts: 3 });
  await world.apply(fleet("arena", 3, { spec: { scheduling: "Distributed" } }));
  await world.untilCensus({ Ready: 3 });
  for (const name of ["host-0", "host-1"]) world.killAgent(name);
  await world.advance(40_000);
  expect(causesOfFleet(world)[0]).toMatchObject({ code: "SilentHost", message: expect.stringContaining("together") });
  expect(explainFleet(world).summary).toMatch(/^This may be out of date: /);
});

test("a fleet names the silent host of a match whose set a restore has taken away", async () => {
  const world = await World.start();
  await world.apply(fleet("arena", 0));
  await world.advance(1000);
  const restore = world.journal.backUp();
  await world.apply(fleet("arena", 1, { image: "game:2" }));
  await world.untilCensus({ Ready: 1 });
  await world.allocate("arena");
  await world.advance(1000);
  world.killSupervisor("supervisor-0");
  restore();
  world.startSupervisor("supervisor-0");
  await world.advance(60_000);
  expect(world.census()).toEqual({ Allocated: 1 });
  world.killAgent("host-0");
  await world.advance(10_000);
  expect(causesOfFleet(world)[0]).toMatchObject({
    code: "SilentHost",
    message: expect.stringContaining("1 Allocated"),
  });
});

test("a fleet that is short for no known cause says what it waits for, and since when", async () => {
  const world = await World.start();
  await world.apply(fleet("arena", 2));
  await world.untilCensus({ Ready: 2 });
  await world.advance(1000);
  expect(causesOfFleet(world).map(({ code }) => code)).toEqual(["AllIsWell"]);
  await world.apply(fleet("arena", 5));
  world.killSupervisor("supervisor-0");
  await world.advance(60_000);
  expect(causesOfFleet(world)).toMatchObject([
    {
      code: "Behind",
      message: expect.stringMatching(/3 more servers to be Ready.*since 2030-01-01T00:00:0.*\(6\ds\)/),
    },
  ]);
});

test.each(["Fleet", "Pool", "Host"])(
  "a fleet is not called well while the shard of its %s is not at work",
  async (kind) => {
    const world = await World.start();
    await world.apply(fleet("arena", 2));
    await world.untilCensus({ Ready: 2 });
    await world.advance(1000);
    const causes = causesOfFleet(world, (actor) =>
      actor.kind === kind ? { shard: 3, problem: "it is silent" } : undefined,
    );
    expect(causes).toMatchObject([{ code: "NotServed", message: expect.stringContaining("Shard 3") }]);
  },
);
