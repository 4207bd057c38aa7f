import { describe, expect, test } from "vitest";
import { fleet, World, type WorldOptions } from "../support/world.js";

async function oneServer(server: object = {}, options: WorldOptions = {}) {
  const world = await World.start(options);
  await world.apply(fleet("arena", 1, { server }));
  const first = await world.until(() => world.servers().find(({ data }) => data.startedAt), "a server");
  await world.advance(100);
  const { uid } = first.data.meta;
  const now = () => world.get("GameServer", first.name);
  const call = async (sdk: any) => {
    world.runtimeOf(first).call(uid, sdk);
    await world.advance(200);
    return now();
  };
  const writeState = (state: any, version = now()!.version) =>
    world.ask(first, { type: "api.update", writeId: world.newUid(), uid, version, meta: {}, spec: {}, state });
  return { world, now, call, writeState, uid, runtime: world.runtimeOf(first) };
}

describe("the SDK", () => {
  test("a Ready() made before the game heard of its allocation does not free the match", async () => {
    const { world, now, call } = await oneServer();
    world.hosts.get("host-0")!.process.isCutOff = true;
    await world.allocate("arena");
    await call({ call: "ready" });
    world.hosts.get("host-0")!.process.isCutOff = false;
    await world.advance(5000);
    expect(now()).toMatchObject({ state: "Allocated", data: { lastStep: 2 } });
    expect((await call({ call: "ready" }))!.state).toBe("Ready");
  });

  test("a reservation keeps allocators out, survives a restart, and ends in Ready", async () => {
    const { world, now, call } = await oneServer();
    expect((await call({ call: "reserve", seconds: 10 }))!.state).toBe("Reserved");
    expect((await world.allocate("arena")).state).toBe("UnAllocated");
    await world.restartControlPlane();
    await world.advance(10_000);
    expect(now()!.state).toBe("Ready");

    await world.allocate("arena");
    await world.advance(200);
    expect((await call({ call: "reserve", seconds: 1 }))!.state).toBe("Reserved");
    await world.advance(2000);
    expect(now()!.state).toBe("Ready");
  });

  test("a Reserve() made before the game heard of its allocation does not free the match later", async () => {
    const { world, now, call } = await oneServer();
    world.hosts.get("host-0")!.process.isCutOff = true;
    await world.allocate("arena");
    await call({ call: "reserve", seconds: 1 });
    world.hosts.get("host-0")!.process.isCutOff = false;
    await world.advance(10_000);
    expect(now()).toMatchObject({ state: "Allocated", data: { lastStep: 2 } });
  });

  test("a reservation does not run out while its host is out of touch", async () => {
    const { world, now, call } = await oneServer();
    await call({ call: "reserve", seconds: 8 });
    world.hosts.get("host-0")!.process.isCutOff = true;
    await call({ call: "allocate" });
    await world.advance(20_000);
    expect(now()!.state).toBe("Reserved");
    world.hosts.get("host-0")!.process.isCutOff = false;
    await world.until(() => now()!.state !== "Reserved", "the host to return");
    expect(now()!.state).toBe("Allocated");
  });

  test("a counter never passes its capacity, and the game hears why", async () => {
    const { call, runtime, uid } = await oneServer({ counters: { rooms: { count: 1, capacity: 2 } } });
    await call({ call: "updateCounter", name: "rooms", countDiff: 1 });
    const after = await call({ call: "updateCounter", name: "rooms", countDiff: 1 });
    expect(after!.data.counters).toEqual({ rooms: { count: 2, capacity: 2 } });
    expect(runtime.find(uid)!.view.refusedSteps).toEqual([
      { step: 3, message: expect.stringContaining("Found Count: 3, Capacity: 2") },
    ]);
  });
});

describe("a write of status.state", () => {
  test("from a stale copy cannot free a match", async () => {
    const { world, now, writeState } = await oneServer();
    const stale = now()!.version;
    await world.allocate("arena");
    expect((await writeState("Ready", stale)).error.code).toBe("Conflict");
    expect((await writeState("Ready")).record.state).toBe("Ready");
  });

  test("is refused if the chart has no such move", async () => {
    const { writeState } = await oneServer();
    expect((await writeState("Creating")).error).toMatchObject({ code: "Invalid", field: "status.state" });
  });
});

describe("spec.lifetime", () => {
  test("startupSeconds counts from the start of the process", async () => {
    const behaviours = { "game:1": { startMs: 60_000, readyMs: Infinity } };
    const { world, now } = await oneServer({ lifetime: { startupSeconds: 5 } }, { behaviours });
    await world.advance(4000);
    expect(now()!.state).toBe("Scheduled");
    await world.advance(2000);
    expect(world.all("GameServerSet")[0]!.data.lastFailure!.reason.code).toBe("NeverReady");
  });

  test.each([
    ["readySeconds", false],
    ["allocatedSeconds", true],
  ])("%s replaces a server that has been in that state for so long", async (limit, isAllocated) => {
    const { world, now } = await oneServer({ lifetime: { [limit]: 30 } });
    if (isAllocated) await world.allocate("arena");
    await world.advance(29_000);
    expect(now()).toBeDefined();
    await world.advance(2000);
    expect(now()).toBeUndefined();
    expect(world.census()).toEqual({ Ready: 1 });
  });

  test("readySeconds does not end a match", async () => {
    const { world, now } = await oneServer({ lifetime: { readySeconds: 30 } });
    await world.allocate("arena");
    await world.advance(120_000);
    expect(now()!.state).toBe("Allocated");
  });
});

test("a development server is registered at its address, and starts no process", async () => {
  const world = await World.start();
  const { spec } = fleet("any", 1, {
    server: { ports: [{ name: "game", portPolicy: "Static", hostPort: 7777, containerPort: 7777 }] },
  }).spec.template;
  await world.apply({
    apiVersion: "agones.dev/v1",
    kind: "GameServer",
    metadata: { name: "mine", annotations: { "agones.dev/dev-address": "127.0.0.9" } },
    spec,
  });
  expect(await world.allocate("")).toMatchObject({
    gameServerName: "mine",
    address: "127.0.0.9",
    ports: [{ name: "game", port: 7777 }],
  });
  expect(world.hosts.get("host-0")!.runtime.running()).toEqual([]);
  expect((await world.delete("GameServer", "mine")).removed).toBe(true);
});

test("a set without a fleet keeps its replicas, spares matches, and takes its servers with it", async () => {
  const world = await World.start();
  const set = (replicas: number) => ({ ...fleet("loose", replicas), kind: "GameServerSet" });
  await world.apply(set(3));
  await world.untilCensus({ Ready: 3 });
  await world.allocate("");
  await world.apply(set(0));
  await world.untilCensus({ Allocated: 1 });
  await world.delete("GameServerSet", "loose");
  await world.until(
    () => world.all("GameServerSet").length + world.all("Pool").length === 0,
    "the set and its pool to go",
  );
  expect(world.census()).toEqual({});
});

test("servers that crash soon after Ready are retried ever more slowly, a few at a time", async () => {
  let started = 0;
  const world = await World.start({
    behaviours: { "game:1": { crashMs: 500 } },
    observe: (event) => void (started += Number(event === "started")),
  });
  await world.apply(fleet("arena", 20));
  await world.advance(600_000);
  expect(started).toBeGreaterThan(60);
  expect(started).toBeLessThan(400);
  expect(world.all("GameServerSet")[0]).toMatchObject({
    state: "BackingOff",
    data: { lastFailure: { exit: { code: 1 } } },
  });
});

test("a crash's exit and last lines are known while the rest of its server is still being stopped", async () => {
  const { world, now, uid, runtime } = await oneServer({}, { behaviours: { "game:1": { exitMs: 20_000 } } });
  const exit = { code: 3, lastLines: "no such map" };
  runtime.fail(uid, { code: "Crashed", message: "the game exited with code 3" }, exit);
  await world.advance(1000);
  expect(now()!.data).toMatchObject({ exit });
  expect(now()!.data.ended).toBeUndefined();
  expect(world.all("GameServerSet")[0]!.data.lastFailure).toMatchObject({ exit });
});
