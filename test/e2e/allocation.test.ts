import { status as Code } from "@grpc/grpc-js";
import { describe, expect, test } from "vitest";
import type { AllocateOptions } from "../../services/client/index.js";
import { inFleet } from "../support/allocator.js";
import { fleetManifest } from "../support/dev.js";
import { useAllocation } from "../support/use-allocation.js";
import { until } from "../support/wait.js";

const { dev, fleet, scale, allocate, askGateway, rest, grpc, create, routes, allocatedIn, untilWaiting } =
  useAllocation();

describe("one-owner and retry-is-safe", () => {
  test("200 requests at once on 100 Ready servers give 100 different servers and 100 UnAllocated", async () => {
    await fleet("rush", 100);
    const ask = (id: number) => dev.allocate("rush", { requestId: `match-${id}` });
    const replies = await Promise.all(Array.from({ length: 200 }, (_, id) => ask(id)));
    const granted = replies.filter(({ state }) => state === "Allocated");
    expect(granted).toHaveLength(100);
    expect(new Set(granted.map((reply) => reply.gameServerName)).size).toBe(100);
    expect(replies.filter(({ state, reason }) => state === "UnAllocated" && reason)).toHaveLength(100);
    expect(await Promise.all(replies.map((_, id) => ask(id)))).toEqual(replies);
    expect(await allocatedIn("rush")).toBe(100);
  });

  test("the same holds when every route asks at once", async () => {
    await fleet("crowd", 30);
    const asks = Object.values(routes).flatMap((ask, route) =>
      Array.from({ length: 10 }, (_, id) => ask("crowd", `${route}-${id}`)),
    );
    const names = (await Promise.all(asks)).filter(Boolean);
    expect([names.length, new Set(names).size]).toEqual([30, 30]);
  });

  test("one request id gives one server on every route, whatever the body", async () => {
    await fleet("retry", 3);
    const id = "match 7/a.b*>";
    const names = await Promise.all(Object.values(routes).map((ask) => ask("retry", id)));
    expect(names).toEqual(Array(6).fill(expect.stringMatching(/^retry-/)));
    expect(new Set(names).size).toBe(1);
    const other = await allocate({ fleet: "retry", requestId: id, metadata: { labels: { late: "yes" } } });
    expect([other.gameServerName, other.metadata.labels.late]).toEqual([names[0], undefined]);
    expect(await allocatedIn("retry")).toBe(1);
  });

  test("an id outside ASCII is the same in a header as in a body", async () => {
    await fleet("accents", 2);
    const overRest = await routes["REST"]!("accents", Buffer.from("finale-é-決勝").toString("latin1"));
    expect((await allocate({ fleet: "accents", requestId: "finale-é-決勝" })).gameServerName).toBe(overRest);
  });

  test("an id is scoped to its fleet, or to the search across fleets", async () => {
    await Promise.all([fleet("scope-a", 2), fleet("scope-b", 2)]);
    const search = { selectors: [inFleet("scope-a"), inFleet("scope-b")], requestId: "same" };
    const asks = [{ fleet: "scope-a", requestId: "same" }, { fleet: "scope-b", requestId: "same" }, search, search];
    const names = (await Promise.all(asks.map(allocate))).map((reply) => reply.gameServerName);
    expect(new Set(names).size).toBe(3);
    expect(names[3]).toBe(names[2]);
  });

  test("a refusal is not remembered, and a grant outlives its fleet", async () => {
    await fleet("memory", 0);
    const ask = () => allocate({ fleet: "memory", requestId: "m" });
    expect((await ask()).state).toBe("UnAllocated");
    await fleet("memory", 1);
    const granted = await ask();
    expect(granted.state).toBe("Allocated");
    const path = "/apis/agones.dev/v1/namespaces/default/fleets/memory";
    await dev.api("DELETE", path);
    await until(async () => (await dev.api("GET", path)).status === 404, "the fleet is gone");
    expect(await ask()).toEqual(granted);
  });
});

describe("selectors", () => {
  test("are tried in order across fleets, then refused with a reason", async () => {
    await Promise.all([fleet("first", 1), fleet("second", 2, { labels: { tier: "second" } }), fleet("third", 1)]);
    const selectors = [inFleet("absent"), inFleet("first"), { matchLabels: { tier: "second" } }, inFleet("third")];
    const replies = [];
    for (let count = 0; count < 5; count++) replies.push(await askGateway({ selectors }));
    const fleets = replies.map((reply) => reply.metadata?.labels["agones.dev/fleet"]);
    expect(fleets).toEqual(["first", "second", "second", "third", undefined]);
    expect(replies[4]).toEqual({ state: "UnAllocated", reason: expect.stringMatching(/\w/) });
  });

  test("preferred comes before required", async () => {
    await Promise.all([fleet("liked", 1), fleet("needed", 1)]);
    const body = { preferredGameServerSelectors: [inFleet("liked")], requiredGameServerSelector: inFleet("needed") };
    expect((await rest(body)).body.gameServerName).toMatch(/^liked-/);
    const second = await create({ preferred: [inFleet("liked")], required: inFleet("needed") });
    expect(second.body.status.gameServerName).toMatch(/^needed-/);
    expect((await grpc.allocate(body)).code).toBe(Code.RESOURCE_EXHAUSTED);
  });

  test("find a label that only one server has, and a server without a fleet", async () => {
    await fleet("plain", 3);
    const name = (await dev.servers({ fleet: "plain" }))[1]!.metadata.name;
    const body = { metadata: { labels: { special: "one" } } };
    await dev.api("PATCH", `/apis/agones.dev/v1/namespaces/default/gameservers/${name}`, { body });
    const selectors = [{ matchExpressions: [{ key: "special", operator: "Exists" as const }] }];
    expect((await allocate({ selectors })).gameServerName).toBe(name);

    const { spec } = fleetManifest("", 0).spec.template;
    await dev.apply({
      apiVersion: "agones.dev/v1",
      kind: "GameServer",
      metadata: { name: "lone", ...body.metadata },
      spec,
    });
    expect((await allocate({ selectors, waitSeconds: 50 })).gameServerName).toBe("lone");
  });

  test("stay in their namespace, and say when a fleet does not exist", async () => {
    await fleet("homely", 1);
    expect((await allocate({ namespace: "elsewhere" })).state).toBe("UnAllocated");
    expect((await allocate({ namespace: "elsewhere", fleet: "homely" })).reason).toContain('no fleet "homely"');
  });
});

describe("changes to the server", () => {
  test("metadata is in the reply and on the server", async () => {
    await fleet("marked", 1);
    const metadata = { labels: { mode: "duel" }, annotations: { players: '["Zoë"]' } };
    const reply = await allocate({ fleet: "marked", metadata });
    const [server] = await dev.servers({ fleet: "marked", state: "Allocated" });
    expect(reply).toMatchObject({ metadata, address: "127.0.0.1", ports: server!.status!.ports });
    expect(server!.metadata).toMatchObject({ name: reply.gameServerName, ...metadata });
  });

  test("a burst fills one server's counter before the next, and passes no capacity", async () => {
    await fleet("rooms", 3, { server: { counters: { rooms: { capacity: 4 } } } });
    const withRoom = { ...inFleet("rooms"), counters: { rooms: { minAvailable: 1 } } };
    const request = {
      gameServerSelectors: [{ ...withRoom, gameServerState: "ALLOCATED" }, withRoom],
      counters: { rooms: { action: { value: "Increment" }, amount: { value: 1 } } },
    };
    const burst = (count: number) => Promise.all(Array.from({ length: count }, () => grpc.allocate(request)));
    const first = await burst(4);
    expect(new Set(first.map((reply) => reply.gameServerName)).size).toBe(1);
    expect(first.map((reply) => reply.counters.rooms.count.value).sort()).toEqual([1, 2, 3, 4]);
    expect((await burst(10)).filter(({ code }) => code === Code.RESOURCE_EXHAUSTED)).toHaveLength(2);
    const servers = await dev.servers({ fleet: "rooms" });
    expect(servers.map((server) => server.status!.counters!["rooms"]!.count)).toEqual([4, 4, 4]);
  });

  test("a list finds a player's server again, and priorities choose by room", async () => {
    await fleet("lobby", 2, { server: { lists: { players: { capacity: 4 } } } });
    const join = async (addValues: string[]) =>
      (await rest({ gameServerSelectors: [inFleet("lobby")], lists: { players: { addValues } } })).body;
    const [fuller, emptier] = [await join(["ann", "bo"]), await join(["cy"])];
    expect(fuller.lists).toEqual({ players: { values: ["ann", "bo"], capacity: "4" } });

    const again = async (options: AllocateOptions, selector = {}) => {
      const selectors = [{ gameServerState: "Allocated" as const, ...selector }];
      return (await allocate({ fleet: "lobby", selectors, ...options })).gameServerName;
    };
    expect(await again({}, { lists: { players: { containsValue: "cy" } } })).toBe(emptier.gameServerName);
    const by = (order: "Ascending" | "Descending") =>
      again({ scheduling: "Distributed", priorities: [{ type: "List", key: "players", order }] });
    expect([await by("Ascending"), await by("Descending")]).toEqual([fuller.gameServerName, emptier.gameServerName]);
  });
});

describe("waiting", () => {
  test("every route waits for a server, first come first served", async () => {
    await fleet("queue", 0);
    const waits: Promise<string | undefined>[] = [];
    for (const ask of Object.values(routes))
      await untilWaiting("queue", waits.push(ask("queue", `${waits.length}`, 55)));
    for (const [served, wait] of waits.entries()) {
      await scale("queue", served + 1);
      expect(await wait).toMatch(/^queue-/);
    }
  });

  test("a search across fleets waits too", async () => {
    await Promise.all([fleet("dry-a", 0), fleet("dry-b", 0)]);
    const search = { selectors: [inFleet("dry-a"), inFleet("dry-b")] };
    expect((await allocate({ ...search, waitSeconds: 0.2 })).state).toBe("UnAllocated");
    const wait = allocate({ ...search, waitSeconds: 55 });
    await scale("dry-b", 1);
    expect((await wait).gameServerName).toMatch(/^dry-b-/);
  });

  test("a wait ends at its own end or at the deadline", async () => {
    await fleet("never", 0);
    expect((await allocate({ fleet: "never", waitSeconds: 0.2 })).state).toBe("UnAllocated");
    expect((await dev.allocate("never", { waitSeconds: 600, deadline: Date.now() + 200 })).state).toBe("UnAllocated");
  });

  test("a request past its deadline takes no server", async () => {
    await fleet("late", 1);
    const deadline = Date.now() - 1;
    for (const options of [{ fleet: "late" }, { selectors: [inFleet("late"), inFleet("never")] }]) {
      expect(await allocate({ ...options, deadline })).toMatchObject({ reason: expect.stringContaining("deadline") });
    }
    expect(await allocatedIn("late")).toBe(0);
  });

  test("a caller that hangs up leaves the queue", async () => {
    await fleet("fickle", 0);
    const hangUp = new AbortController();
    const { signal } = hangUp;
    const request = { gameServerSelectors: [inFleet("fickle")] };
    const headers = { "stadion-wait-seconds": "600" };
    const calls = Promise.allSettled([
      allocate({ fleet: "fickle", waitSeconds: 600, signal }),
      fetch(`${dev.endpoints.http}/gameserverallocation`, {
        method: "POST",
        body: JSON.stringify(request),
        headers,
        signal,
      }),
      grpc.allocate(request, headers),
    ]);
    await untilWaiting("fickle", 3);
    hangUp.abort();
    await untilWaiting("fickle", 1);
    await scale("fickle", 3);
    await calls;
    await dev.untilReady("fickle", 2);
    expect(await allocatedIn("fickle")).toBe(1);
  });
});
