import { describe, expect, test } from "vitest";
import { SELECTOR_LISTS_MAX } from "../../actors/pool/requests.js";
import { shardOf } from "../../protocol/addresses.js";
import { parseAllocationRequest } from "../../protocol/resources/index.js";
import { fleet, World, type WorldOptions } from "../support/world.js";

async function withFleet(replicas: number, options: WorldOptions = {}): Promise<World> {
  const world = await World.start(options);
  await world.apply(fleet("arena", replicas));
  await world.until(
    () => world.get("Pool", "arena") && world.servers({ state: "Ready" }).length === replicas,
    "the fleet",
  );
  return world;
}

function search(world: World, pools: string[], body: object = {}): Promise<any> {
  const { request } = parseAllocationRequest(body) as any;
  const stops = pools.map((pool) => ({ pool, selectors: [0] }));
  const ticket = { kind: "Ticket", namespace: "default", name: world.newUid() } as const;
  return world.send(ticket, { type: "ticket.open", request, stops });
}

const annotated = (key: string, kibibytes: number) => ({
  metadata: { annotations: { [key]: "x".repeat(kibibytes * 1024) } },
});
const again = { selectors: [{ gameServerState: "Allocated" }] };

async function playAndReturn(world: World, body: object): Promise<string> {
  const { gameServerName } = await world.allocate("arena", body);
  await world.advance(100);
  const server = world.get("GameServer", gameServerName)!;
  world.runtimeOf(server).call(server.data.meta.uid, { call: "ready", allocations: server.data.allocations });
  await world.untilCensus({ Ready: 1 });
  return gameServerName;
}

describe("one request does not spoil a fleet for the others", () => {
  test("with actions on thousands of counters and lists that the server lacks", async () => {
    const world = await withFleet(1);
    const each = (action: object) => Object.fromEntries(Array.from({ length: 1000 }, (_, at) => [`key-${at}`, action]));
    const body = { counters: each({ capacity: 1 }), lists: each({ capacity: 1 }) };
    expect((await world.allocate("arena", body)).state).toBe("Allocated");
  });

  test("by overfilling a match, directly, through a search, or after a wait", async () => {
    const world = await withFleet(2);
    const waits = ["a", "b", "c", "d"].map((key) =>
      world.sendAllocate("arena", { ...again, ...annotated(key, 90), waitSeconds: 30 }),
    );
    await world.advance(100);
    await world.allocate("arena");
    const answers = await world.settle(Promise.all(waits));
    expect(answers.map(({ state, error }) => state ?? error.code)).toEqual([
      "Allocated",
      "Allocated",
      "Invalid",
      "Invalid",
    ]);
    const oneMore = { ...again, ...annotated("e", 90) };
    expect((await world.allocate("arena", oneMore)).error.message).toMatch(/would pass 196608 bytes/);
    expect((await world.settle(search(world, ["arena"], oneMore))).error.code).toBe("Invalid");
    expect((await world.allocate("arena", again)).state).toBe("Allocated");
    expect((await world.allocate("arena")).state).toBe("Allocated");
  });

  test("by overfilling a server that is used again: it is replaced", async () => {
    const world = await withFleet(1);
    await playAndReturn(world, annotated("a", 90));
    const full = await playAndReturn(world, annotated("b", 90));
    expect((await world.allocate("arena", annotated("c", 90))).error.code).toBe("Busy");
    const next = await world.allocate("arena", { ...annotated("c", 90), waitSeconds: 30 });
    expect(next).toMatchObject({ state: "Allocated", gameServerName: expect.not.stringMatching(full) });
  });

  test("nor does a game, with annotations of three bytes a character", async () => {
    const world = await withFleet(1);
    const [server] = world.servers();
    for (const key of ["a", "b", "c"]) {
      const value = "戦".repeat(32_000);
      world.runtimeOf(server!).call(server!.data.meta.uid, { call: "annotation", key: `agones.dev/sdk-${key}`, value });
      await world.advance(100);
    }
    expect(Object.keys(world.servers()[0]!.data.meta.annotations!)).toEqual(["agones.dev/sdk-a"]);
    expect((await world.allocate("arena")).state).toBe("Allocated");
  });
});

describe("a shard says Busy, and recovers, at its limit of", () => {
  test("remembered bytes", async () => {
    const world = await withFleet(3, { settings: { rememberedBytesMax: 50 * 1024, rememberMs: 10_000 } });
    const first = await world.allocate("arena", { requestId: "a", ...annotated("a", 60) });
    expect((await world.allocate("arena")).error.code).toBe("Busy");
    expect(await world.allocate("arena", { requestId: "a" })).toEqual(first);
    await world.advance(13_000);
    expect((await world.allocate("arena")).state).toBe("Allocated");
  });

  test("waiting bytes", async () => {
    const world = await withFleet(0, { settings: { unansweredBytesMax: 50 * 1024 } });
    const first = world.sendAllocate("arena", { waitSeconds: 0.5, ...annotated("a", 60) });
    await world.advance(100);
    expect((await world.allocate("arena", { waitSeconds: 0.5 })).error.code).toBe("Busy");
    await world.settle(first);
    expect((await world.allocate("arena", { waitSeconds: 0.5 })).state).toBe("UnAllocated");
  });

  test("different selectors that wait", async () => {
    const world = await withFleet(0);
    await world.advance(100);
    const wish = (match: number) => ({ waitSeconds: 0.5, selectors: [{ matchLabels: { match: `${match}` } }] });
    const answers = [...Array(SELECTOR_LISTS_MAX + 1).keys(), 0].map((match) =>
      world.sendAllocate("arena", wish(match)),
    );
    const outcomes = (await world.settle(Promise.all(answers))).map(({ state, error }) => state ?? error.code);
    expect(outcomes.slice(SELECTOR_LISTS_MAX - 1)).toEqual(["UnAllocated", "Busy", "UnAllocated"]);
  });

  test("searches in progress", async () => {
    const world = await withFleet(0, { shards: 1, settings: { ticketsMax: 1 } });
    const first = search(world, ["arena"], { waitSeconds: 0.5 });
    await world.advance(100);
    expect((await world.settle(search(world, ["arena"]))).error.code).toBe("Busy");
    await world.settle(first);
    expect((await world.settle(search(world, ["arena"]))).state).toBe("UnAllocated");
  });
});

describe("a search across fleets", () => {
  const absent = (count: number) => Array.from({ length: count }, (_, at) => `a-fleet-that-has-gone-${at}`);

  test("writes bytes in proportion to its stops, and leaves no route behind", async () => {
    const written = async (stops: number): Promise<number> => {
      const world = await World.start();
      const before = world.journal.bytes;
      expect((await world.settle(search(world, absent(stops)))).state).toBe("UnAllocated");
      expect([...world.all("Ticket"), ...world.all("Route")]).toEqual([]);
      return world.journal.bytes - before;
    };
    expect(await written(160)).toBeLessThan(5 * (await written(40)));
  });

  test("goes on from its stop after a restart", async () => {
    const world = await withFleet(2);
    const answer = search(world, [...absent(20), "arena"]);
    await world.until(() => (world.all("Ticket")[0]?.data.attempt ?? 0) > 5, "a few stops");
    await world.restartControlPlane();
    expect((await world.settle(answer)).state).toBe("Allocated");
    expect(world.census()).toEqual({ Ready: 1, Allocated: 1 });
  });
});

test("a record's address names the shard that holds it, which is where a restore puts it", async () => {
  const world = await withFleet(3, { shards: 8 });
  const kinds = new Set<string>();
  world.journal.listeners.push(({ shard, changes }) => {
    for (const change of changes) kinds.add(shardOf(change, 8) === shard ? change.kind : `misplaced ${change.kind}`);
  });
  await world.allocate("arena");
  await world.settle(search(world, ["gone", "arena"]));
  await world.settle(search(world, ["", "arena"]));
  await world.allocate("arena", { waitSeconds: 0.1 });
  expect([...kinds].filter((kind) => kind.startsWith("misplaced"))).toEqual([]);
  expect([...kinds]).toEqual(expect.arrayContaining(["Answer", "Route", "Ticket", "Waiter"]));
});
