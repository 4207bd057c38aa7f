import { status as Code } from "@grpc/grpc-js";
import fc from "fast-check";
import { pack, Packr, unpack } from "msgpackr";
import type { NatsConnection } from "nats";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { connect, createClient, type AllocateOptions, type StadionClient } from "../../services/client/index.js";
import { hashToken } from "../../services/security/index.js";
import { packageRoot } from "../../services/system/index.js";
import { allocateOverRest, grpcAllocator, inFleet } from "../support/allocator.js";
import { spawnCommand } from "../support/command.js";
import { fleetManifest } from "../support/dev.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";

const dev = useDev({ runtime: "simulated", hosts: 2 });
const RESOURCES = "/apis/allocation.agones.dev/v1/namespaces/default/gameserverallocations";
let nats: NatsConnection;
let client: StadionClient;
let grpc: ReturnType<typeof grpcAllocator>;

beforeAll(async () => {
  nats = await dev.connect();
  client = createClient(nats, { timeoutMs: 60_000 });
  grpc = grpcAllocator(dev.endpoints.grpc);
  return () => grpc.close();
});

async function fleet(name: string, replicas: number, { labels = {}, server = {} } = {}) {
  const manifest = fleetManifest(name, replicas, { server });
  manifest.spec.template.metadata = { labels };
  await dev.apply(manifest);
  await dev.untilReady(name, replicas);
  // A fleet of no servers is "ready" before its pool exists.
  await until(async () => (await dev.allocate(name, { deadline: 1 })).state, `${name} has a pool`);
}

const scale = (name: string, replicas: number) =>
  dev.api("PATCH", `/apis/agones.dev/v1/namespaces/default/fleets/${name}`, { body: { spec: { replicas } } });
const allocate = (options: AllocateOptions): Promise<any> => client.allocate(options);
const send = async (subject: string, body: string | Uint8Array) =>
  (await nats.request(`stadion.v1.allocate.${subject}`, body, { timeout: 60_000 })).data;
const askGateway = async (body: object): Promise<any> =>
  JSON.parse(Buffer.from(await send("default", JSON.stringify(body))).toString());
const rest = (body: unknown, headers?: Record<string, string>) => allocateOverRest(dev.endpoints.http, body, headers);
const create = (spec: object, headers = {}, query = "") =>
  dev.api("POST", RESOURCES + query, {
    body: { apiVersion: "allocation.agones.dev/v1", kind: "GameServerAllocation", spec },
    headers,
  });
const allocatedIn = async (name: string) => (await dev.servers({ fleet: name, state: "Allocated" })).length;

async function untilWaiting(name: string, count: number) {
  const series = `stadion_allocations_waiting{fleet_name="${name}",namespace="default"}`;
  const waiting = async () => {
    const lines = (await (await fetch(`${dev.endpoints.http}/metrics`)).text()).split("\n");
    return Number(lines.find((line) => line.startsWith(series))?.slice(series.length));
  };
  await until(async () => (await waiting()) === count, `${count} requests wait for ${name}`);
}

/** Each asks for a server of the fleet, and gives its name if it got one. */
const ROUTES: Record<string, (fleet: string, id: string, waitSeconds?: number) => Promise<string | undefined>> = {
  "the fleet's subject": async (name, requestId, waitSeconds) =>
    (await dev.allocate(name, { requestId, waitSeconds })).gameServerName,
  "the namespace's subject": async (name, requestId, waitSeconds) =>
    (await askGateway({ selectors: [inFleet(name)], requestId, waitSeconds })).gameServerName,
  "the typed client": async (name, requestId, waitSeconds) =>
    (await allocate({ fleet: name, requestId, waitSeconds })).gameServerName,
  REST: async (name, id, wait) =>
    (await rest({ gameServerSelectors: [inFleet(name)] }, headersOf(id, wait))).body.gameServerName,
  gRPC: async (name, id, wait) =>
    (await grpc.allocate({ gameServerSelectors: [inFleet(name)] }, headersOf(id, wait))).gameServerName,
  "the resource": async (name, id, wait) =>
    (await create({ selectors: [inFleet(name)] }, headersOf(id, wait))).body.status.gameServerName,
};
const headersOf = (id: string, wait = 0) => ({ "idempotency-key": id, "stadion-wait-seconds": String(wait) });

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
    const asks = Object.values(ROUTES).flatMap((ask, route) =>
      Array.from({ length: 10 }, (_, id) => ask("crowd", `${route}-${id}`)),
    );
    const names = (await Promise.all(asks)).filter(Boolean);
    expect([names.length, new Set(names).size]).toEqual([30, 30]);
  });

  test("one request id gives one server on every route, whatever the body", async () => {
    await fleet("retry", 3);
    const id = "match 7/a.b*>";
    const names = await Promise.all(Object.values(ROUTES).map((ask) => ask("retry", id)));
    expect(names).toEqual(Array(6).fill(expect.stringMatching(/^retry-/)));
    expect(new Set(names).size).toBe(1);
    const other = await allocate({ fleet: "retry", requestId: id, metadata: { labels: { late: "yes" } } });
    expect([other.gameServerName, other.metadata.labels.late]).toEqual([names[0], undefined]);
    expect(await allocatedIn("retry")).toBe(1);
  });

  test("an id outside ASCII is the same in a header as in a body", async () => {
    await fleet("accents", 2);
    const overRest = await ROUTES["REST"]!("accents", Buffer.from("finale-é-決勝").toString("latin1"));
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
    for (const ask of Object.values(ROUTES))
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

describe("on the wire", () => {
  beforeAll(() => fleet("wire", 20));
  const request = { namespace: "default", gameServerSelectors: [inFleet("wire")] };
  const none = { gameServerSelectors: [inFleet("absent")] };

  test("NATS replies in the request's encoding", async () => {
    const body = { selectors: [inFleet("wire")] };
    for (const subject of ["default", "default.wire"]) {
      expect(unpack(await send(subject, pack(body))).state).toBe("Allocated");
      expect(JSON.parse(Buffer.from(await send(subject, JSON.stringify(body))).toString()).state).toBe("Allocated");
    }
  });

  test("REST answers in Agones' shape", async () => {
    const { status, body } = await rest(request);
    expect(status).toBe(200);
    expect(body).toEqual({
      gameServerName: expect.stringMatching(/^wire-/),
      ports: [{ name: "default", port: expect.any(Number) }],
      address: "127.0.0.1",
      addresses: expect.arrayContaining([{ type: "Hostname", address: body.nodeName }]),
      nodeName: expect.any(String),
      source: "local",
      metadata: { labels: expect.objectContaining(inFleet("wire").matchLabels), annotations: expect.any(Object) },
      counters: {},
      lists: {},
    });
    const message = expect.stringMatching(/^there is no available GameServer to allocate: .*absent/);
    expect(await rest(none)).toEqual({ status: 429, body: { code: 8, message, details: [] } });
    expect((await fetch(`${dev.endpoints.http}/gameserverallocation`)).status).toBe(501);
    expect((await rest(request, { origin: "https://example.com" })).status).toBe(403);
  });

  test("gRPC allocates, also compressed, and answers health checks", async () => {
    expect(await grpc.allocate(request)).toMatchObject({ address: "127.0.0.1", ports: [{ name: "default" }] });
    const gzipping = grpcAllocator(dev.endpoints.grpc, undefined, { "grpc.default_compression_algorithm": 2 });
    expect((await gzipping.allocate(request)).gameServerName).toMatch(/^wire-/);
    gzipping.close();
    expect(await grpc.check()).toEqual({ status: "SERVING" });
    expect((await grpc.check("other")).code).toBe(Code.NOT_FOUND);
    for await (const update of grpc.health.Watch({})) return expect(update).toEqual({ status: "SERVING" });
    expect.unreachable();
  });

  test("the resource is created with its answer, and a dry run takes nothing", async () => {
    const { status, body } = await create({ selectors: [inFleet("wire")] });
    expect([status, body.status.state, body.metadata.name]).toEqual([201, "Allocated", body.status.gameServerName]);
    const refused = await create({ selectors: [inFleet("absent")] });
    expect(refused).toMatchObject({ status: 201, body: { status: { state: "UnAllocated", gameServerName: "" } } });
    const before = await allocatedIn("wire");
    expect((await create({ selectors: [inFleet("wire")] }, {}, "?dryRun=All")).status).toBe(201);
    expect(await allocatedIn("wire")).toBe(before);
  });

  test("the typed client says when NATS forbids a namespace", async () => {
    const spec = { role: "allocator", namespaces: ["games"], tokenSha256: hashToken("games-only") };
    await dev.apply({ apiVersion: "stadion.dev/v1alpha1", kind: "Credential", metadata: { name: "games" }, spec });
    const limited = await connect({ servers: dev.endpoints.nats.servers, token: "games-only", timeoutMs: 60_000 });
    onTestFinished(() => limited.close());
    await expect(limited.allocate({ fleet: "wire" })).rejects.toMatchObject({ code: "Forbidden" });
    expect((await limited.allocate({ namespace: "games" })).state).toBe("UnAllocated");
  });

  test("the example matchmakers get a server", async () => {
    const env = { STADION_DATA: dev.dir };
    const examples = [
      spawnCommand(process.execPath, ["--import", "tsx", "deploy/matchmakers/nats.ts", "wire"], {
        env,
        cwd: packageRoot,
      }),
      spawnCommand("sh", ["deploy/matchmakers/curl.sh", "wire"], {
        env: { ALLOCATOR: dev.endpoints.http },
        cwd: packageRoot,
      }),
    ];
    for (const { ended } of examples)
      expect(await ended).toMatchObject({ code: 0, stdout: expect.stringContaining("wire-") });
  });
});

describe("bad input takes no server", () => {
  beforeAll(async () => {
    await fleet("untouched", 1);
    return async () => expect(await allocatedIn("untouched")).toBe(0);
  });
  const selector = inFleet("untouched");

  test.each([
    ['{"namespace":', "not JSON"],
    ["[]", "write an object"],
    [{ selectors: [selector] }, "selectors is not a field"],
    [{ gameServerSelectors: [{ matchlabels: {} }] }, "gameServerSelectors[0].matchlabels is not a field"],
    [{ gameServerSelectors: [{ gameServerState: "Allocated" }] }, "READY, ALLOCATED"],
    [{ gameServerSelectors: [{ matchLabels: { "bad key": "x" } }] }, "gameServerSelectors[0].matchLabels"],
    ['{"gameServerSelectors":[{"matchLabels":{"__proto__":"x"}}]}', "__proto__"],
    [{ counters: { rooms: { action: "Increment", amount: "many" } } }, "counters[rooms].amount"],
    [{ namespace: "default.untouched" }, "namespace"],
    [{ multiClusterSetting: { enabled: true } }, "multi-cluster"],
    [{ metadata: { annotations: { big: "x".repeat(300_000) } } }, "larger than"],
    ["[".repeat(50_000) + "]".repeat(50_000), "write an object"],
  ])("REST: 400, case %#", async (body, words) => {
    expect(await rest(body)).toEqual({
      status: 400,
      body: { code: 3, message: expect.stringContaining(words), details: [] },
    });
  });

  test.each([
    ["Idempotency-Key", "x".repeat(129)],
    ["Stadion-Wait-Seconds", "soon"],
    ["Stadion-Wait-Seconds", "601"],
  ])("a bad %s is named", async (name, value) => {
    const [headers, message] = [{ [name.toLowerCase()]: value }, expect.stringContaining(name)];
    expect(await rest({}, headers)).toMatchObject({ status: 400, body: { message } });
    expect(await grpc.allocate({}, headers)).toMatchObject({ code: Code.INVALID_ARGUMENT, details: message });
    expect(await create({}, headers)).toMatchObject({ status: 422, body: { message } });
  });

  test("gRPC: INVALID_ARGUMENT", async () => {
    const labels = Object.fromEntries(Array.from({ length: 200 }, (_, at) => [`é ${at}`, "x"]));
    for (const request of [{ metadata: { labels } }, { scheduling: 7 }, { multiClusterSetting: { enabled: true } }]) {
      expect((await grpc.allocate(request)).code).toBe(Code.INVALID_ARGUMENT);
    }
    const call = (method: string, bytes: Buffer) =>
      new Promise((resolve) => grpc.raw.makeUnaryRequest(method, () => bytes, String, {}, resolve));
    const garbage = Buffer.from([0x42, 0xff, 0xff, 0xff, 0xff, 0x0f]);
    expect(await call("/allocation.AllocationService/Allocate", garbage)).toMatchObject({
      code: Code.INVALID_ARGUMENT,
    });
    expect(await call("/allocation.AllocationService/Other", garbage)).toMatchObject({ code: Code.UNIMPLEMENTED });
  });

  test("the resource: 422 with the field", async () => {
    const { status, body } = await create({ selectors: [selector], scheduling: "Sideways" });
    expect([status, body.details.causes[0].field]).toEqual([422, "spec.scheduling"]);
    expect((await create({ multiClusterSetting: { enabled: true } })).body.message).toContain("multi-cluster");
  });

  const read = (bytes: Uint8Array) => (bytes[0] === 0x7b ? JSON.parse(Buffer.from(bytes).toString()) : unpack(bytes));
  const circular: any = { metadata: {} };
  circular.metadata.labels = circular;
  const extended = new Packr({ structuredClone: true, useRecords: false });

  test.each(["default", "default.untouched"])("NATS on %s: Invalid", async (subject) => {
    const bodies = [
      ...["{", "null", "7", '{"selector":[]}', '{"requestId":""}', '{"waitSeconds":-1}', '{"__proto__":{"x":1}}'],
      '{"selectors":[{"matchLabels":{"__proto__":"x"}}]}',
      JSON.stringify({ metadata: { annotations: { big: "x".repeat(900_000) } } }),
      Buffer.from([0xdf, 0xff, 0xff, 0xff, 0xff]),
      Buffer.from([0xdd, 0xff, 0xff, 0xff, 0xff]),
      Buffer.from([0x81, 0xa1, 0x61, 0xdb, 0xff, 0xff, 0xff, 0xff]),
      Buffer.alloc(100_000, 0x91),
      Buffer.alloc(150_000, Buffer.from([0xdc, 0xff, 0xff])),
      pack({ deadline: 2n ** 64n - 1n }),
      ...[circular, new Date(0), new Set([1]), /a/, { requestId: new Error("x") }].map((value) => extended.pack(value)),
      ...[new Date(0), new Set(["a"]), new Uint8Array(0)].map((matchLabels) =>
        extended.pack({ selectors: [{ matchLabels }] }),
      ),
    ];
    for (const [at, body] of bodies.entries()) {
      expect(read(await send(subject, body)), `body ${at}`).toMatchObject({ error: { code: "Invalid" } });
    }
  });

  test("a request with no reply subject, or a namespace that is no name", async () => {
    nats.publish("stadion.v1.allocate.default.untouched", "{}");
    nats.publish("stadion.v1.allocate.default", JSON.stringify({ selectors: [selector] }));
    expect(read(await send("Not_a_name", "{}")).error).toMatchObject({ code: "Invalid", field: "namespace" });
  });

  test("every mangled body is answered, and good ones still are", async () => {
    await dev.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: "fuzz" } });
    await dev.apply(fleetManifest("empty", 0, { namespace: "fuzz" }));
    await until(() => dev.allocate("empty", {}, "fuzz"), "the fleet has a pool");
    const good = {
      requestId: "r",
      selectors: [{ ...selector, counters: { a: { minCount: 100 } } }],
      lists: { b: { addValues: ["c"] } },
    };
    const seeds = [pack(good), new Packr({ bundleStrings: true }).pack(good), Buffer.from(JSON.stringify(good))];
    const edits = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 4 });
    const mangled = fc.tuple(fc.constantFrom(...seeds), edits).map(([seed, changes]) => {
      const bytes = Buffer.from(seed);
      for (const [at, byte] of changes) bytes[at % bytes.length] = byte;
      return bytes;
    });
    const bodies = fc.sample(fc.oneof(mangled, mangled, fc.uint8Array()), { seed: 1, numRuns: 600 });
    for (const subject of ["fuzz", "fuzz.empty"]) {
      const replies = await Promise.all(bodies.map(async (body) => read(await send(subject, body))));
      expect(new Set(replies.map((reply) => reply.state ?? reply.error.code))).toEqual(
        new Set(["Invalid", "UnAllocated"]),
      );
      expect(read(await send(subject, pack(good))).state).toBe("UnAllocated");
    }
  });
});
