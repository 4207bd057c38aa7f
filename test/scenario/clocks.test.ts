import { describe, expect, test } from "vitest";
import { stepSince } from "../../services/supervisor/commit/clock-steps.js";
import { fleet, World } from "../support/world.js";

const HOUR = 3_600_000;

const setClocks = (world: World, aheadMs: number, names = [...world.supervisors.keys()]) => {
  for (const name of names) world.supervisors.get(name)!.process.clockAheadMs = aheadMs;
};

const WAYS: Record<string, (world: World, aheadMs: number) => void> = {
  "while it runs": setClocks,
  "while it is down": (world, aheadMs) => {
    for (const name of [...world.supervisors.keys()]) world.startSupervisor(name);
    setClocks(world, aheadMs);
  },
  "on one server of two": (world, aheadMs) => setClocks(world, aheadMs, ["supervisor-0"]),
};

describe.each([HOUR, -HOUR, -120_000])("a step of %i ms", (aheadMs) => {
  test.each(Object.keys(WAYS))("%s stalls nothing, and brings no deadline forward", async (way) => {
    const world = await World.start({ supervisors: 2, settings: { rememberMs: 40_000 } });
    await world.apply(fleet("arena", 2, { server: { lifetime: { allocatedSeconds: 60 } } }));
    const policy = { type: "Buffer", buffer: { bufferSize: 2, maxReplicas: 9 } };
    const kind = { apiVersion: "autoscaling.agones.dev/v1", kind: "FleetAutoscaler" };
    await world.apply({ ...kind, metadata: { name: "size" }, spec: { fleetName: "arena", policy } });
    await world.untilCensus({ Ready: 2 });
    const first = await world.allocate("arena", { requestId: "first" });
    const grantedAt = world.clock.now();

    WAYS[way]!(world, aheadMs);
    await world.advance(5000);
    await world.allocate("arena");
    await world.untilCensus({ Ready: 2, Allocated: 2 }, "arena", 5000);
    await world.advance(grantedAt + 38_000 - world.clock.now());
    expect(await world.allocate("arena", { requestId: "first" })).toEqual(first);

    await world.until(() => world.get("GameServer", first.gameServerName)?.state !== "Allocated", "the limit", 30_000);
    expect(world.clock.now() - grantedAt).toBeGreaterThan(59_900);
    expect((await world.allocate("arena", { requestId: "first" })).gameServerName).not.toBe(first.gameServerName);
  });
});

test("a finished restart does not begin again when the clock is set back", async () => {
  const world = await World.start();
  await world.apply(fleet("arena", 2));
  await world.untilCensus({ Ready: 2 });
  await world.advance(2000);
  const restartAt = new Date(world.clock.now()).toISOString();
  await world.apply(fleet("arena", 2, { spec: { restartAt } }));
  await world.until(() => world.get("Fleet", "arena")!.data.status.restartedAt, "the restart");
  setClocks(world, -HOUR);
  await world.advance(3000);
  await world.apply(fleet("arena", 3, { spec: { restartAt } }));
  await world.untilCensus({ Ready: 3 });
  const names = world.servers().map(({ name }) => name);
  await world.advance(30_000);
  expect(world.servers().map(({ name }) => name)).toEqual(names);
});

test.each([
  ["clocks that agree", 5000, 5200, 0],
  ["a long outage", 8 * HOUR, 8 * HOUR, 0],
  ["our clock ahead", HOUR + 5000, 5000, HOUR],
  ["our clock behind", 5000 - HOUR, 5000, -HOUR],
  ["the journal's clock ahead", 5000, HOUR + 5000, 0],
  ["the journal's clock behind", 5000, 5000 - HOUR, 0],
  ["both behind", -HOUR, -HOUR, -HOUR],
])("the step that is found with %s", (_case, ourAgeMs, journalAgeMs, step) => {
  expect(stepSince(ourAgeMs, journalAgeMs)).toBe(step);
});
