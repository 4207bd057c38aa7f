import { status as Code } from "@grpc/grpc-js";
import fc from "fast-check";
import { pack, Packr, unpack } from "msgpackr";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { connect } from "../../services/client/index.js";
import { hashToken } from "../../services/lib/pki/index.js";
import { packageRoot } from "../../services/lib/system/index.js";
import { grpcAllocator, inFleet } from "../support/allocator.js";
import { spawnCommand } from "../support/command.js";
import { fleetManifest } from "../support/dev.js";
import { useAllocation } from "../support/use-allocation.js";
import { until } from "../support/wait.js";

const { dev, fleet, send, publish, rest, grpc, create, allocatedIn } = useAllocation();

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

describe("what was written for Agones", () => {
  beforeAll(() => fleet("casual", 12, { labels: { mode: "casual" } }));
  const casual = inFleet("casual");

  test.each([
    [{ key: "mode", operator: "NotIn", values: ["casual"] }, false],
    [{ key: "mode", values: ["ranked"] }, false],
    [{ key: "mode", operator: 3 }, false],
    [{ key: "region", operator: "Exists" }, false],
    [{ key: "mode", values: ["ranked", "casual"] }, true],
  ])("matchExpressions %j grants over REST and gRPC: %s", async (expression, isGranted) => {
    const selector = { ...casual, matchExpressions: [expression] };
    const overRest = (await rest({ gameServerSelectors: [selector] })).body;
    const overGrpc = await grpc.allocate({ requiredGameServerSelector: selector });
    const wanted = isGranted ? undefined : Code.RESOURCE_EXHAUSTED;
    expect([overRest.code, overGrpc.code]).toEqual([wanted, wanted]);
  });

  test("REST takes extra fields, a blank or miswritten default, and bytes after the body", async () => {
    const selector = { ...casual, gameServerState: "Ready", matchExpressions: null };
    const body = { apiVersion: "v1", traceId: "t}", scheduling: "", gameServerSelectors: [selector] };
    expect((await rest(`${JSON.stringify(body)}\0`)).status).toBe(200);
  });

  test("the resource takes extra fields unless asked to be strict, and a named one is never found", async () => {
    const spec = { selectors: [casual], traceId: "t" };
    expect((await create(spec)).body.status.state).toBe("Allocated");
    expect((await create(spec, {}, "?fieldValidation=Strict")).status).toBe(422);
    const named = "/apis/allocation.agones.dev/v1/namespaces/default/gameserverallocations/example";
    for (const method of ["GET", "DELETE"]) expect((await dev.api(method, named)).body.reason).toBe("NotFound");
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
    [{ game_server_selectors: [selector] }, "game_server_selectors is not a field"],
    [{ fleetName: "other" }, "fleetName is not a field"],
    [{ gameServerSelectors: [{ ...selector, region: "eu" }] }, "region is not a field"],
    [{ gameServerSelectors: [{ matchLabels: { mode: null } }] }, "must not be null"],
    [{ gameServerSelectors: [{ matchExpressions: [{ key: "a", operator: "Gt" }] }] }, "In, NotIn"],
    ['{"namespace":"default"}, "gameServerSelectors":[{"matchLabels":{"a":"b"}}]}', "not JSON"],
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
    ["Stadion-Latencies", "ann=20"],
    ["Stadion-Latencies", '{"ann": {"eu": -1}}'],
    ["Stadion-Max-Latency-Ms", "near"],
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
    // A selector with a field 7, and one whose counter "a" has a field 5.
    for (const unknown of ["42023801", "1a0922070a016112022801"]) {
      expect(await call("/allocation.AllocationService/Allocate", Buffer.from(unknown, "hex"))).toMatchObject({
        code: Code.INVALID_ARGUMENT,
        details: expect.stringContaining("has a field with the number"),
      });
    }
    expect(await call("/allocation.AllocationService/Other", garbage)).toMatchObject({ code: Code.UNIMPLEMENTED });
  });

  test("the resource: 422 with the field", async () => {
    const { status, body } = await create({ selectors: [selector], scheduling: "Sideways" });
    expect([status, body.details.causes[0].field]).toEqual([422, "spec.scheduling"]);
    for (const narrowed of [{ region: "eu" }, { matchLabels: { mode: null } }, { counters: { rooms: null } }])
      expect((await create({ selectors: [{ ...selector, ...narrowed }] })).status).toBe(422);
    expect((await create({ selector })).status).toBe(422);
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
      '{"selectors":[{"matchLabels":{"mode":null}}]}',
      '{"required":{"lists":{"players":null}}}',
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
    publish("default.untouched", "{}");
    publish("default", JSON.stringify({ selectors: [selector] }));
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
