import { expect, test } from "vitest";
import { decode } from "../../protocol/codec.js";
import { fleet, World, type WorldOptions } from "../support/world.js";
import { NO_FAULTS } from "../support/world/network.js";

const buffer = (bufferSize: number | string, more = {}) => ({
  type: "Buffer",
  buffer: { bufferSize, maxReplicas: 100, ...more },
});
const autoscaler = (policy: object, more = {}, name = "arena") => ({
  apiVersion: "autoscaling.agones.dev/v1",
  kind: "FleetAutoscaler",
  metadata: { name },
  spec: { fleetName: "arena", policy, ...more },
});

async function start(policy: object, parts: Parameters<typeof fleet>[2] = {}, options: WorldOptions = {}) {
  const started: string[] = [];
  const world = await World.start({
    behaviours: () => ({ readyMs: 1000 }),
    observe: (event, { placement }) => void (event === "started" && started.push(placement.server.name)),
    ...options,
  });
  await world.apply(fleet("arena", 0, parts));
  await world.apply(autoscaler(policy));
  const arena = () => world.get("Fleet", "arena")!.data;
  const readyNames = () =>
    world
      .servers({ state: "Ready" })
      .map(({ name }) => name)
      .sort();
  const match = async (body = {}): Promise<string> => {
    const request = { requestId: world.newUid(), waitSeconds: 60, ...body };
    const answer = await world.allocate("arena", request);
    if (answer.error?.code === "Busy") return world.advance(500).then(() => match(request));
    expect(answer).toMatchObject({ state: "Allocated" });
    return answer.gameServerName;
  };
  const release = () => world.apply(fleet("arena", arena().spec.replicas, { ...parts, image: "game:2" }));
  return {
    world,
    started,
    arena,
    readyNames,
    match,
    release,
    status: () => world.get("FleetAutoscaler", "arena")!.data.status,
  };
}
const imageOf = (world: World, name: string) =>
  world.get("GameServerSet", world.get("GameServer", name)!.data.set!)!.data.spec.template.spec.template.spec
    .containers[0]!.image;

test("a finished match starts no server that would be removed again", async () => {
  const { world, started, readyNames, match } = await start(buffer(2, { minReplicas: 3 }));
  await world.untilCensus({ Ready: 3 });
  const [first, second] = [await match(), await match()];
  await world.untilCensus({ Allocated: 2, Ready: 2 }, "arena", 3000);
  const before = readyNames();
  world.endMatch(first);
  await world.advance(60_000);
  expect([world.census(), readyNames(), started.length]).toEqual([{ Allocated: 1, Ready: 2 }, before, 4]);

  // At its minimum the fleet does want the replacement, and does not wait out the hold for it.
  world.endMatch(second);
  await world.until(() => started.length === 5, "the replacement", 1000);
});

test("the same holds for a counter", async () => {
  const policy = { type: "Counter", counter: { key: "seats", bufferSize: 20, maxCapacity: 200 } };
  const { world, started, readyNames, match } = await start(policy, {
    server: { counters: { seats: { capacity: 10 } } },
  });
  const full = await match({ counters: { seats: { action: "Increment", amount: 10 } } });
  await world.advance(10_000);
  const [before, startsBefore] = [readyNames(), started.length];
  world.endMatch(full);
  await world.advance(60_000);
  expect([world.census(), readyNames(), started.length]).toEqual([{ Ready: 2 }, before, startsBefore]);
});

test.each([
  ["uses a seat", { countDiff: 1 }, { bufferSize: 20 }],
  ["lowers its capacity", { capacity: 3 }, { bufferSize: 20 }],
])("when a Ready server %s, the server that makes up for it stays", async (_, change, bounds) => {
  const policy = { type: "Counter", counter: { key: "seats", maxCapacity: 200, ...bounds } };
  const { world, started } = await start(policy, { server: { counters: { seats: { capacity: 4 } } } });
  await world.untilCensus({ Ready: 5 });
  const server = world.servers()[0]!;
  const startsBefore = started.length;
  world.runtimeOf(server).call(server.data.meta.uid, { call: "updateCounter", name: "seats", ...change } as any);
  await world.advance(10_000);
  expect([world.census(), started.length - startsBefore]).toEqual([{ Ready: 6 }, 1]);
});

test("games that set a far lower capacity as they load are added until there is room, and removed again", async () => {
  const policy = (bufferSize: number) => ({
    type: "Counter",
    counter: { key: "seats", bufferSize, maxCapacity: 9000 },
  });
  const { world, started } = await start(policy(55), { server: { counters: { seats: { capacity: 1000 } } } });
  const lowered = new Set<string>();
  for (let tick = 0; tick < 100; tick++) {
    await world.advance(200);
    for (const server of world.servers({ state: "Scheduled" }).filter(({ name }) => !lowered.has(name))) {
      lowered.add(server.name);
      world.runtimeOf(server).call(server.data.meta.uid, { call: "updateCounter", name: "seats", capacity: 10 });
    }
  }
  expect([world.census(), started.length]).toEqual([{ Ready: 6 }, 6]);

  await world.apply(autoscaler(policy(25)));
  await world.advance(10_000);
  expect([world.census(), started.length]).toEqual([{ Ready: 3 }, 6]);
});

test("a fleet at zero starts exactly one server for each waiting request, and returns to zero", async () => {
  const { world, started, status } = await start(buffer(0, { maxReplicas: 5 }));
  await world.advance(10_000);
  const request = { waitSeconds: 10, deadline: world.clock.now() + 9500 };
  const answers = await world.settle(
    Promise.all(Array.from({ length: 7 }, () => world.sendAllocate("arena", request))),
  );
  const granted = answers.filter(({ state }) => state === "Allocated");
  expect(granted).toHaveLength(5);
  expect(world.journal.events.map(({ message }) => message)).toContain(
    "Scaling fleet arena was limited to maximum size of 5",
  );
  for (const { gameServerName } of granted) world.endMatch(gameServerName);
  await world.advance(60_000);
  expect([world.census(), started.length, status().desiredReplicas]).toEqual([{}, 5, 0]);
});

test("a rolling update ends on a busy fleet with a buffer, and leaves one idle pool", async () => {
  const { world, match, release, readyNames } = await start(buffer(3));
  const matches: string[] = [];
  for (let count = 0; count < 7; count++) matches.push(await match());
  await world.untilCensus({ Allocated: 7, Ready: 3 });
  await release();
  // Three matches of the old revision never end, while others start and end all the time.
  for (let round = 0; round < 20; round++) {
    matches.push(await match());
    world.endMatch(matches.splice(3, 1)[0]!);
    await world.advance(700);
  }
  expect(matches.map((name) => imageOf(world, name))).toEqual([...Array(3).fill("game:1"), ...Array(4).fill("game:2")]);
  await world.untilCensus({ Allocated: 7, Ready: 3 });
  expect(readyNames().map((name) => imageOf(world, name))).toEqual(Array(3).fill("game:2"));
});

test.each([
  [6, true],
  [2, true],
  [6, false],
  [2, false],
])("resized to %i during post-promotion analysis, a release still ends (passes: %s)", async (size, passes) => {
  const strategy = {
    type: "BlueGreen",
    blueGreen: { postPromotionAnalysis: { templates: [{ templateName: "check" }] } },
  };
  const http = () => ({ status: 200, body: String(passes) });
  const { world, arena, release, readyNames } = await start(buffer(4), { spec: { strategy } }, { http });
  const metric = {
    name: "m",
    initialDelay: "20s",
    successCondition: "result",
    provider: { web: { url: "http://qa.example.com" } },
  };
  await world.apply({
    apiVersion: "stadion.dev/v1alpha1",
    kind: "AnalysisTemplate",
    metadata: { name: "check" },
    spec: { metrics: [metric] },
  });
  await world.untilCensus({ Ready: 4 });
  await release();
  await world.until(() => arena().status.releaseState === "PostAnalysis", "the switch");
  await world.apply(autoscaler(buffer(size)));
  await world.untilCensus({ Ready: 2 * size }, "arena", 10_000);
  await world.advance(120_000);
  expect(arena().status.releaseState).toBe(passes ? "Stable" : "Aborted");
  expect(readyNames().map((name) => imageOf(world, name))).toEqual(Array(size).fill(passes ? "game:2" : "game:1"));
});

test.each([
  ["BlueGreen", { blueGreen: { autoPromotionSeconds: 20 } }],
  ["Canary", { canary: { steps: [{ setWeight: 50 }, { pause: { duration: 20 } }] } }],
  ["RollingUpdate", {}],
  ["Recreate", {}],
])("the servers that a %s release adds or removes change nothing that a counter computes", async (type, fields) => {
  const policy = { type: "Counter", counter: { key: "seats", bufferSize: 45, maxCapacity: 200 } };
  const parts = { server: { counters: { seats: { capacity: 10 } } }, spec: { strategy: { type, ...fields } } };
  const { world, arena, match, release } = await start(policy, parts);
  await match({ counters: { seats: { action: "Increment", amount: 8 } } });
  await world.advance(10_000);
  const sizes = new Set<number>();
  world.journal.listeners.push(() => sizes.add(arena().spec.replicas));
  await release();
  await world.advance(120_000);
  expect([arena().status.phase, world.census(), [...sizes]]).toEqual(["Healthy", { Allocated: 1, Ready: 5 }, [6]]);
});

test("it puts back a size set by hand, follows a fleet that is made again, and lets go when deleted", async () => {
  const { world, status } = await start(buffer(2));
  await world.untilCensus({ Ready: 2 });
  await world.apply(fleet("arena", 9));
  await world.advance(5000);
  expect(world.census()).toEqual({ Ready: 2 });
  await world.delete("Fleet", "arena");
  await world.until(() => status().reason === "FleetMissing", "it misses the fleet", 10_000);
  await world.apply(fleet("arena", 0));
  await world.untilCensus({ Ready: 2 }, "arena", 5000);
  await world.delete("FleetAutoscaler", "arena");
  await world.apply(fleet("arena", 4));
  await world.advance(120_000);
  expect(world.census()).toEqual({ Ready: 4 });
});

test("an idle autoscaler is written twice a minute, and raises no event", async () => {
  const { world } = await start(buffer(2));
  await world.advance(60_000);
  const [versions, events] = [new Set<number>(), world.journal.events.length];
  world.journal.listeners.push(() => versions.add(world.get("FleetAutoscaler", "arena")!.version));
  await world.advance(300_000);
  expect(versions.size).toBeLessThanOrEqual(11);
  expect(world.journal.events).toHaveLength(events);
});

test("news of the fleet that is lost is sent again, until the autoscaler has it", async () => {
  const { world, arena, match } = await start(buffer(2));
  await world.advance(5000);
  let [isLosing, sent] = [true, 0];
  world.network.intercept = ({ data }) => {
    if ((decode(data) as any)?.message?.type !== "autoscaler.fleetSeen") return false;
    sent++;
    return isLosing;
  };
  await match();
  await world.advance(3500);
  expect(arena().spec.replicas).toBe(2);
  isLosing = false;
  await world.advance(1500);
  expect(arena().spec.replicas).toBe(3);
  await world.advance(5000);
  sent = 0;
  await world.advance(10_000);
  expect(sent).toBe(0);
});

test("two autoscalers on one fleet undo each other only now and then", async () => {
  const { world, arena } = await start(buffer(2));
  await world.apply(autoscaler(buffer(5), {}, "rival"));
  await world.advance(120_000);
  const before = arena().meta.generation;
  await world.advance(300_000);
  expect(arena().meta.generation - before).toBeLessThanOrEqual(22);
});

test.each([1, 2, 3])("through lost, late and repeated messages and failovers, it converges (seed %i)", async (seed) => {
  const { world, match, status } = await start(buffer(3), {}, { seed, supervisors: 2 });
  world.network.faults = { drop: 0.1, repeat: 0.1, late: 0.2, lateMs: 1500 };
  const matches: string[] = [];
  for (let step = 0; step < 25; step++) {
    const dice = world.random();
    if (dice < 0.55) matches.push(await match());
    else if (dice < 0.9 && matches.length > 0) world.endMatch(matches.shift()!);
    else world.startSupervisor(`supervisor-${step % 2}`);
    await world.advance(world.random() * 2000);
  }
  world.network.faults = NO_FAULTS;
  await world.advance(60_000);
  expect({ Allocated: 0, ...world.census() }).toEqual({ Allocated: matches.length, Ready: 3 });
  expect(status()).toMatchObject({ currentReplicas: matches.length + 3, desiredReplicas: matches.length + 3 });
});
