import { CustomObjectsApi, KubeConfig, makeInformer } from "@kubernetes/client-node";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { hashToken } from "../../services/lib/pki/index.js";
import { fleetManifest } from "../support/api.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";
import { openWatch } from "../support/watch.js";

const dev = useDev({ runtime: "simulated" });

const ROOT = "/apis/agones.dev/v1/namespaces/default";
const [FLEETS, SERVERS] = [`${ROOT}/fleets`, `${ROOT}/gameservers`];
const JSON_PATCH = { "content-type": "application/json-patch+json" };
const get = async (path: string) => (await dev.api("GET", path)).body;

function serverManifest(metadata: object) {
  return { apiVersion: "agones.dev/v1", kind: "GameServer", metadata, spec: fleetManifest("", 0).spec.template.spec };
}

async function readyServer(name: string) {
  await dev.apply(serverManifest({ name }));
  return until(async () => {
    const server = await get(`${SERVERS}/${name}`);
    return server.status.state === "Ready" && server;
  }, `${name} is Ready`);
}

describe("a GameServer", () => {
  test("refuses a change of spec, naming the field and a Fleet of one, and takes a change of labels", async () => {
    const server = await readyServer("fixed");
    const edited = structuredClone(server);
    edited.spec.template.spec.containers[0].image = "game:2";
    const { status, body } = await dev.api("PUT", `${SERVERS}/fixed`, { body: edited });
    expect(status).toBe(422);
    expect(body.details.causes).toEqual([
      {
        reason: "FieldValueForbidden",
        field: "spec.template.spec.containers[0].image",
        message: expect.stringContaining("Fleet of one"),
      },
    ]);

    const labelled = await dev.api("PUT", `${SERVERS}/fixed`, {
      body: { ...server, metadata: { ...server.metadata, labels: { map: "dunes" } } },
    });
    expect(labelled.status).toBe(200);
    expect(await get(`${SERVERS}/fixed`)).toMatchObject({ metadata: { labels: { map: "dunes" } }, spec: server.spec });
  });

  test("changes state only for the exact current version, so a stale copy frees no match", async () => {
    const ready = await readyServer("stateful");
    const url = `${SERVERS}/stateful`;
    const allocated = await dev.api("PUT", url, {
      body: { ...ready, status: { ...ready.status, state: "Allocated" } },
    });
    expect(allocated.body.status.state).toBe("Allocated");
    expect((await dev.api("PUT", url, { body: ready })).status).toBe(409);
    const blind = await dev.api("PATCH", url, { body: { status: { state: "Ready" } } });
    expect([blind.status, blind.body.message]).toEqual([409, expect.stringContaining("resourceVersion")]);

    const freeAt = (value: string) => [
      { op: "test", path: "/metadata/resourceVersion", value },
      { op: "replace", path: "/status/state", value: "Ready" },
    ];
    expect(
      (await dev.api("PATCH", url, { headers: JSON_PATCH, body: freeAt(ready.metadata.resourceVersion) })).status,
    ).toBe(422);
    const current = await get(url);
    expect(current.status.state).toBe("Allocated");
    const freed = await dev.api("PATCH", url, { headers: JSON_PATCH, body: freeAt(current.metadata.resourceVersion) });
    expect(freed.body.status.state).toBe("Ready");
  });

  test("takes counters and lists from an exact version, and never from a stale copy", async () => {
    const server = { counters: { rooms: { count: 1, capacity: 4 } }, lists: { seats: { capacity: 2 } } };
    await dev.apply(fleetManifest("counted", 1, { server }));
    const url = `${SERVERS}/${(await dev.untilReady("counted", 1))[0]!.metadata.name}`;
    const put = (read: any, status: object, labels = {}) => {
      const metadata = { ...read.metadata, labels: { ...read.metadata.labels, ...labels } };
      return dev.api("PUT", url, { body: { ...read, metadata, status: { ...read.status, ...status } } });
    };
    const rooms = (count: number) => ({ counters: { rooms: { count, capacity: 4 } } });
    const seats = (...values: string[]) => ({ lists: { seats: { capacity: 2, values } } });

    expect((await put(await get(url), { ...rooms(3), ...seats("ann") })).status).toBe(200);
    const selectors = [{ counters: { rooms: { minCount: 3 } }, lists: { seats: { containsValue: "ann" } } }];
    expect((await dev.allocate("counted", { selectors })).state).toBe("Allocated");

    const stale = await get(url);
    const takeRoom = {
      selectors: [{ gameServerState: "Allocated" }],
      counters: { rooms: { action: "Increment", amount: 1 } },
    };
    await dev.allocate("counted", takeRoom);
    expect((await put(stale, rooms(0))).status).toBe(409);
    expect((await dev.api("PATCH", url, { body: { status: rooms(0) } })).status).toBe(409);
    expect((await put(stale, {}, { map: "dunes" })).body.status).toMatchObject(rooms(4));

    for (const wrong of [
      rooms(5),
      rooms(-1),
      seats("a", "b", "c"),
      seats("a", "a"),
      { counters: 7 },
      seats("a".repeat(100_000)),
    ])
      expect((await put(await get(url), wrong)).status).toBe(422);
    const reset = await put(await get(url), { state: "Ready", ...rooms(0), lists: undefined });
    expect(reset.body.status).toMatchObject({ state: "Ready", ...rooms(0), ...seats("ann") });
  });

  test("keeps the scheduling that it was placed by when its fleet's changes", async () => {
    await dev.apply(fleetManifest("spread", 1));
    await dev.untilReady("spread", 1);
    await dev.api("PATCH", `${FLEETS}/spread`, { body: { spec: { replicas: 2, scheduling: "Distributed" } } });
    const servers = await dev.untilReady("spread", 2);
    expect(servers.map(({ spec }) => spec.scheduling).sort()).toEqual(["Distributed", "Packed"]);
    for (const body of servers)
      expect((await dev.api("PUT", `${SERVERS}/${body.metadata.name}`, { body })).status).toBe(200);
  });

  test("answers a write of RequestReady with that state, and is then Ready", async () => {
    await readyServer("asking");
    const write = async (state: string) => {
      const server = await get(`${SERVERS}/asking`);
      const body = { ...server, status: { ...server.status, state } };
      const answer = await dev.api("PUT", `${SERVERS}/asking`, { body });
      return [answer.body.status.state, (await get(`${SERVERS}/asking`)).status.state];
    };
    expect(await write("RequestReady")).toEqual(["RequestReady", "Ready"]);
    expect(await write("Allocated")).toEqual(["Allocated", "Allocated"]);
    expect(await write("RequestReady")).toEqual(["RequestReady", "Ready"]);
  });

  test("shows its SDK version, its players and no empty labels, and writing that back changes nothing", async () => {
    const server = await readyServer("plain");
    expect(server.metadata.annotations).toEqual({ "agones.dev/sdk-version": expect.stringMatching(/^\d+\.\d+\.\d+$/) });
    expect(server.metadata).not.toHaveProperty("labels");
    expect(server.status.players).toEqual({ count: 0, capacity: 0, ids: [] });
    expect((await dev.api("PUT", `${SERVERS}/plain`, { body: server })).body).toEqual(server);
  });

  test("finds its host by the labels that every Kubernetes node has", async () => {
    const selecting = (name: string, nodeSelector: object) => {
      const server = serverManifest({ name });
      Object.assign(server.spec.template.spec, { nodeSelector });
      return dev.apply(server);
    };
    await selecting("here", {
      "kubernetes.io/hostname": "host-0",
      "kubernetes.io/os": process.platform,
      "kubernetes.io/arch": process.arch === "x64" ? "amd64" : process.arch,
    });
    await selecting("elsewhere", { "kubernetes.io/hostname": "host-1" });
    await until(async () => (await get(`${SERVERS}/here`)).status.state === "Ready", "the first is Ready");
    await until(async () => (await get(`${SERVERS}/elsewhere`)).status.reason === "NoMatchingLabel", "the other waits");
  });

  test("gets a generated name, cannot take that of a fleet's server, and goes with its collection", async () => {
    const body = serverManifest({ generateName: `${"x".repeat(70)}-`, labels: { batch: "one" } });
    const made = await Promise.all([1, 2, 3].map(() => dev.api("POST", SERVERS, { body })));
    expect(made.map((reply) => reply.body.metadata.name)).toEqual(Array(3).fill(expect.stringMatching(/^x{58}\w{5}$/)));

    await dev.apply(fleetManifest("taken", 1));
    const [member] = await dev.untilReady("taken", 1);
    expect(
      (await dev.api("POST", SERVERS, { body: serverManifest({ name: member!.metadata.name }) })).body.reason,
    ).toBe("AlreadyExists");

    const headers = { "content-type": "application/vnd.kubernetes.protobuf" };
    expect((await dev.api("DELETE", `${SERVERS}?labelSelector=batch=one`, { headers, body: "opaque" })).status).toBe(
      200,
    );
    await until(async () => (await get(`${SERVERS}?labelSelector=batch=one`)).items.length === 0, "they are gone");
    expect((await get(`${SERVERS}/${member!.metadata.name}`)).status.state).toBe("Ready");
  });
});

describe("a write", () => {
  test("conflicts with a later change of spec, and never with one of status", async () => {
    const created = await dev.apply(fleetManifest("busy", 3));
    await until(async () => (await get(`${FLEETS}/busy`)).status.readyReplicas === 3, "its status has changed");
    const stale = (replicas: number) => ({ body: { ...created, spec: { ...created.spec, replicas } } });
    expect((await dev.api("PUT", `${FLEETS}/busy`, stale(4))).status).toBe(200);
    expect((await dev.api("PUT", `${FLEETS}/busy`, stale(5))).body).toMatchObject({
      code: 409,
      reason: "Conflict",
      details: { name: "busy", group: "agones.dev", kind: "fleets" },
    });
    const scale = await get(`${FLEETS}/busy/scale`);
    expect((await dev.api("PUT", `${FLEETS}/busy/scale`, { body: { ...scale, spec: {} } })).body.spec.replicas).toBe(0);
    expect((await dev.api("PUT", `${FLEETS}/busy/scale`, { body: scale })).status).toBe(409);
  });

  test("without a version loses nothing to the writes beside it", async () => {
    await dev.apply(fleetManifest("shared", 0));
    const keys = Array.from({ length: 20 }, (_, index) => `key-${index}`);
    const replies = await Promise.all(
      keys.map((key) => dev.api("PATCH", `${FLEETS}/shared`, { body: { metadata: { labels: { [key]: "set" } } } })),
    );
    expect(replies.map(({ status }) => status)).toEqual(keys.map(() => 200));
    expect(Object.keys((await get(`${FLEETS}/shared`)).metadata.labels).sort()).toEqual(keys.sort());
  });

  test("that changes nothing keeps the version", async () => {
    const url = "/api/v1/namespaces/default/secrets/same?fieldManager=me";
    const options = {
      headers: { "content-type": "application/apply-patch+yaml" },
      body: { apiVersion: "v1", kind: "Secret", stringData: { a: "b" } },
    };
    const [first, second] = [await dev.api("PATCH", url, options), await dev.api("PATCH", url, options)];
    expect([first.status, second.status, second.body]).toEqual([201, 200, first.body]);
  });

  test("as a dry run changes nothing, and can say what it would do", async () => {
    await dev.apply(fleetManifest("planned", 2));
    await until(async () => (await get(`${FLEETS}/planned`)).status.readyReplicas === 2, "it is full");
    const body = fleetManifest("planned", 2, { container: { image: "game:2" } });
    const { metadata } = (await dev.api("PUT", `${FLEETS}/planned?dryRun=All&explain=true`, { body })).body;
    expect(JSON.parse(metadata.annotations["stadion.dev/change-plan"])).toMatchObject({ revision: 2 });
    expect((await dev.api("DELETE", `${FLEETS}/planned`, { body: { dryRun: ["All"] } })).status).toBe(200);
    expect((await get(`${FLEETS}/planned/history`)).revisions).toMatchObject([{ revision: 1 }]);
    expect((await get(`${FLEETS}/planned`)).metadata.deletionTimestamp).toBeUndefined();
  });
});

test("a server that was allocated since it was read is not deleted, alone or in a collection", async () => {
  await dev.apply(fleetManifest("listed", 2));
  await dev.untilReady("listed", 2);
  const collection = `${SERVERS}?labelSelector=agones.dev/fleet=listed`;
  const { metadata, items } = await get(collection);
  const { gameServerName } = await dev.allocate("listed");
  const body = { preconditions: { resourceVersion: metadata.resourceVersion } };
  for (const path of [`${SERVERS}/${gameServerName}`, collection])
    expect((await dev.api("DELETE", path, { body })).status).toBe(409);
  const match = await get(`${SERVERS}/${gameServerName}`);
  expect([match.status.state, match.metadata.deletionTimestamp]).toEqual(["Allocated", undefined]);
  const free = items.map((each: any) => each.metadata.name).find((name: string) => name !== gameServerName);
  await until(async () => (await dev.api("GET", `${SERVERS}/${free}`)).status === 404, "the free server has gone");
});

describe("a Fleet", () => {
  test("is not deleted against a precondition, to orphan its servers, or over a match if asked not to", async () => {
    await dev.apply(fleetManifest("kept", 1));
    await dev.untilReady("kept", 1);
    const { gameServerName } = await dev.allocate("kept");
    const remove = async (query: string, body?: object) =>
      (await dev.api("DELETE", `${FLEETS}/kept${query}`, { body })).status;
    expect(await remove("", { preconditions: { uid: "another" } })).toBe(409);
    expect(await remove("", { propagationPolicy: "Orphan" })).toBe(400);
    expect(await remove("?matches=refuse")).toBe(409);
    expect(await remove("?matches=drain")).toBe(200);
    expect((await get(`${SERVERS}/${gameServerName}`)).status.state).toBe("Allocated");
  });

  test("can be inspected live, and takes rollout verbs", async () => {
    await dev.apply(fleetManifest("seen", 1, { container: { env: [{ name: "KEY", value: "s3cret" }] } }));
    const watch = await openWatch(dev.kubeconfig, `${FLEETS}/seen/inspect?watch=true`);
    await dev.api("PATCH", `${FLEETS}/seen`, { body: { spec: { replicas: 2 } } });
    await until(() => watch.events.some(({ event }) => event === "api.update"), "the write shows");
    watch.close();
    expect(watch.events[0]).toMatchObject({ owner: expect.any(String), context: { spec: { replicas: 1 } } });
    expect(JSON.stringify(watch.events)).not.toContain("s3cret");

    const verb = async (body: object) => (await dev.api("POST", `${FLEETS}/seen/rollout`, { body })).body;
    expect(await verb({ verb: "launch" })).toMatchObject({ code: 400, message: expect.stringContaining("promote") });
    await dev.apply(fleetManifest("seen", 1));
    expect((await verb({ verb: "undo" })).spec.template.spec.template.spec.containers[0].env).toHaveLength(1);
  });
});

describe("a collection, as in Kubernetes,", () => {
  const MAPS = "/api/v1/namespaces/paged/configmaps";
  const names = ({ items }: any) => items.map(({ metadata }: any) => metadata.name);
  const make = (name: string) =>
    dev.apply({ apiVersion: "v1", kind: "ConfigMap", metadata: { name, namespace: "paged", labels: { level: name } } });

  test("is deleted as far as it would be listed, and the answer is what went", async () => {
    for (const name of ["1", "2", "3", "4"]) await make(name);
    const { resourceVersion } = (await get(MAPS)).metadata;
    await make("5");
    expect(names(await get(`${MAPS}?labelSelector=level>3&limit=-1`))).toEqual(["4", "5"]);
    expect(names(await get(`${MAPS}?limit=9&resourceVersion=${resourceVersion}`))).toEqual(["1", "2", "3", "4"]);

    const remove = async (query: string) => (await dev.api("DELETE", `${MAPS}?${query}`)).body;
    const first = await remove("limit=1");
    expect([first.kind, names(first)]).toEqual(["ConfigMapList", ["1"]]);
    expect(names(await remove(`limit=1&continue=${first.metadata.continue}`))).toEqual(["2"]);
    expect(
      names(await remove(`resourceVersion=${resourceVersion}&resourceVersionMatch=Exact&labelSelector=level>2`)),
    ).toEqual(["3", "4"]);
    expect((await dev.api("DELETE", `${MAPS}/5?uid=another`)).status).toBe(409);
    expect(names(await get(MAPS))).toEqual(["5"]);
  });

  test.each([
    ["resourceVersionMatch=Exact", 422],
    ["resourceVersionMatch=Exact&resourceVersion=0", 422],
    ["resourceVersionMatch=Newest&resourceVersion=1", 422],
    ["sendInitialEvents=true", 422],
    ["watch&timeoutSeconds=1&sendInitialEvents=true", 422],
    ["watch&timeoutSeconds=1&resourceVersionMatch=NotOlderThan", 422],
    ["resourceVersion=soon", 400],
    ["resourceVersion=1&continue=MSBh", 400],
    ["resourceVersion=9000000000000000", 504],
  ])("answers ?%s with %d", async (query, code) => {
    expect(await get(`${MAPS}?${query}`)).toMatchObject({ kind: "Status", code });
  });

  test("is watched when the flag has no value", async () => {
    const { name } = (await make("6")).metadata;
    const event = await get(`${MAPS}?watch&timeoutSeconds=1&fieldSelector=metadata.name=${name}`);
    expect(event).toMatchObject({ type: "ADDED", object: { metadata: { name } } });
  });
});

test("a Credential works from its creation to its deletion", async () => {
  const spec = { role: "viewer", tokenSha256: hashToken("a-token") };
  await dev.apply({ apiVersion: "stadion.dev/v1alpha1", kind: "Credential", metadata: { name: "reader" }, spec });
  expect((await dev.api("GET", FLEETS, { token: "a-token" })).status).toBe(200);
  await dev.api("DELETE", "/apis/stadion.dev/v1alpha1/credentials/reader");
  expect((await dev.api("GET", FLEETS, { token: "a-token" })).status).toBe(401);
});

test("no body, however odd, gets a server error", async () => {
  await dev.apply(fleetManifest("fuzzed", 0));
  const key = fc.constantFrom(
    "metadata",
    "spec",
    "status",
    "name",
    "generateName",
    "uid",
    "resourceVersion",
    "managedFields",
    "labels",
    "replicas",
    "kind",
    "toString",
    "__proto__",
  );
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(null, 0, -1, "", "x", true),
      fc.array(tie("value"), { maxLength: 2 }),
      fc.dictionary(key, tie("value"), { maxKeys: 3 }),
    ),
  }));
  const body = fc.oneof(value, fc.record({ metadata: fc.dictionary(key, value, { maxKeys: 3 }), spec: value }));
  const patches = ["merge-patch+json", "json-patch+json", "apply-patch+yaml"];
  const route = fc.constantFrom(
    ["POST", "", "json"],
    ["PUT", "/fuzzed", "json"],
    ["PUT", "/fuzzed/scale", "json"],
    ["DELETE", "/fuzzed", "json"],
    ...patches.flatMap((type) => ["/fuzzed", "/fuzzed/scale"].map((path) => ["PATCH", path, type])),
  );
  const isAnswered = fc.asyncProperty(route, body, async ([method, path, type], body) => {
    const headers = { "content-type": `application/${type}` };
    const { status } = await dev.api(method!, `${FLEETS}${path}?dryRun=All&fieldManager=fuzz`, { headers, body });
    expect(status).toBeLessThan(500);
  });
  await fc.assert(isAnswered, { seed: 7, numRuns: 150 });
});

test("a name too long for a NATS subject is not found, and costs the server no connection", async () => {
  const losses = () => dev.log().split("lost the connection to NATS").length;
  const before = losses();
  const [long, wide] = ["x".repeat(5000), encodeURIComponent("語".repeat(800))];
  const paths = [long, wide].flatMap((name) => [
    `${SERVERS}/${name}/inspect`,
    `${FLEETS}/${name}/inspect?actor=pool&watch=true`,
    `/apis/agones.dev/v1/namespaces/${name}/fleets/${name}/inspect`,
  ]);
  for (const path of paths) expect((await dev.api("GET", path)).status).toBe(404);
  expect(losses()).toBe(before);
});

test("an informer stays right through scaling, allocation and a restart of the control plane", async () => {
  const config = new KubeConfig();
  config.loadFromFile(dev.kubeconfig);
  const labelSelector = "agones.dev/fleet=informed";
  const list = () =>
    config.makeApiClient(CustomObjectsApi).listNamespacedCustomObject({
      group: "agones.dev",
      version: "v1",
      namespace: "default",
      plural: "gameservers",
      labelSelector,
    });
  const informer = makeInformer<any>(config, SERVERS, list, labelSelector);
  let isWanted = true;
  const restart = () => void setTimeout(() => isWanted && informer.start().catch(restart), 200);
  informer.on("error", restart);
  await informer.start();

  const summary = (servers: readonly any[]) =>
    servers.map(({ metadata, status }) => `${metadata.name} ${status.state}`).sort();
  const agrees = (count: number) =>
    until(async () => {
      const servers = await dev.servers({ fleet: "informed" });
      expect(servers.map(({ status }) => status!.state)).toEqual(
        Array(count).fill(expect.stringMatching(/^(Ready|Allocated)$/)),
      );
      expect(summary(informer.list())).toEqual(summary(servers));
      return true;
    }, `the informer holds the same ${count} servers as a list`);

  await dev.apply(fleetManifest("informed", 30));
  await agrees(30);
  await dev.allocate("informed");
  await dev.kill("server");
  await dev.start();
  await dev.apply(fleetManifest("informed", 4));
  await agrees(4);
  isWanted = false;
  await informer.stop();
});
