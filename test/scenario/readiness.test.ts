import { expect, test } from "vitest";
import { fleet, World } from "../support/world.js";

/** As Helm and Flux read a kind that they do not know. */
function verdictOn(world: World): string {
  const { meta, status } = world.get("Fleet", "arena")!.data;
  const holds = (type: string) => status.conditions?.find((each) => each.type === type)?.status === "True";
  if (status.observedGeneration !== meta.generation || holds("Reconciling")) return "InProgress";
  if (holds("Stalled")) return "Failed";
  return holds("Ready") ? "Current" : "InProgress";
}

const until = (world: World, verdict: string) => world.until(() => verdictOn(world) === verdict, verdict);

async function readyFleet(): Promise<World> {
  const world = await World.start();
  await world.apply(fleet("arena", 2));
  expect(verdictOn(world)).toBe("InProgress");
  await until(world, "Current");
  expect(world.census()).toEqual({ Ready: 2 });
  return world;
}

test("a fleet is Ready once added servers have started, and stays so through allocations and a pause", async () => {
  const world = await readyFleet();
  for (let match = 0; match < 6; match++) {
    world.endMatch((await world.allocate("arena", { waitSeconds: 30 })).gameServerName);
    await world.advance(100);
    expect(verdictOn(world)).toBe("Current");
  }
  await world.untilCensus({ Ready: 2 });
  await world.apply(fleet("arena", 5));
  expect(verdictOn(world)).toBe("InProgress");
  await until(world, "Current");
  expect(world.census()).toEqual({ Ready: 5 });
  await world.apply(fleet("arena", 5, { spec: { paused: true } }));
  expect(verdictOn(world)).toBe("Current");
});

test("a release that cannot start is in progress until its deadline, and has then failed", async () => {
  const world = await readyFleet();
  await world.apply(
    fleet("arena", 2, { pod: { nodeSelector: { no: "where" } }, spec: { progressDeadlineSeconds: 30 } }),
  );
  await world.advance(20_000);
  expect(verdictOn(world)).toBe("InProgress");
  await until(world, "Failed");
  await world.apply(fleet("arena", 2));
  await until(world, "Current");
});

test("a build that has not run, since every server is in a match, is not Ready", async () => {
  const world = await readyFleet();
  const { gameServerName } = await world.allocate("arena");
  await world.allocate("arena");
  await world.apply(fleet("arena", 2, { image: "game:2", spec: { strategy: { type: "Recreate" } } }));
  await world.advance(30_000);
  expect(verdictOn(world)).toBe("InProgress");
  world.endMatch(gameServerName);
  await until(world, "Current");
});

test.each(["Evicted", "OwnerDeleted"] as const)("%s ends no match that only its host knows of", async (cause) => {
  const world = await readyFleet();
  const [server] = world.servers() as [any];
  const { process, runtime } = world.hosts.get("host-0")!;
  const { uid } = server.data.meta;
  process.isCutOff = true;
  runtime.call(uid, { call: "allocate" });
  await world.ask(server, { type: "api.delete", writeId: "1", uid, matches: "refuse", cause });
  expect(world.get("GameServer", server.name)!.state).toBe("Shutdown");
  process.isCutOff = false;
  await world.advance(60_000);
  expect([world.get("GameServer", server.name)?.state, runtime.find(uid)?.facts.phase]).toEqual([
    "Allocated",
    "running",
  ]);
});
