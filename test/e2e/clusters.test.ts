/** Two `stadion dev` clusters: "near" has two regions of its own, and a policy for "far". */
import { Metadata } from "@grpc/grpc-js";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { REGION_LABEL } from "../../protocol/resources/index.js";
import { createClient, type StadionClient } from "../../services/client/index.js";
import { hashToken } from "../../services/lib/pki/index.js";
import { allocateOverRest, grpcAllocator, inFleet } from "../support/allocator.js";
import { fleetManifest, startDev, type Dev } from "../support/dev.js";
import { until } from "../support/wait.js";

const TOKEN = "a-token-that-nobody-may-see";
const RESOURCES = "/apis/allocation.agones.dev/v1/namespaces/default/gameserverallocations";
const ACROSS = { fleet: "arena", multiClusterSetting: { enabled: true } };
const latencies = { änn: { eu: 20, us: 90, ap: 10 }, bo: { eu: 100, us: 80 } };

let near: Dev;
let far: Dev;
let client: StadionClient;

function policy(name: string, priority: number, connectionInfo: object, namespace = "default") {
  const spec = { priority, weight: 1, connectionInfo: { clusterName: name, namespace: "default", ...connectionInfo } };
  return {
    apiVersion: "multicluster.agones.dev/v1",
    kind: "GameServerAllocationPolicy",
    metadata: { name, namespace },
    spec,
  };
}

function inRegion(region: string) {
  const manifest = fleetManifest(region, 8);
  manifest.spec.template.spec.template.spec.nodeSelector = { [REGION_LABEL]: region };
  return manifest;
}

beforeAll(async () => {
  await Promise.all([
    startDev({ runtime: "simulated", hosts: 2, args: ["--regions", "eu,us"] }).then((dev) => (near = dev)),
    startDev({ runtime: "simulated" }).then((dev) => (far = dev)),
  ]);
  await far.apply(fleetManifest("arena", 8));
  const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "far" }, stringData: { token: TOKEN } };
  const policies = [
    policy("far", 1, { allocationEndpoints: [far.endpoints.grpc], secretName: "far" }),
    policy("near", 2, {}),
  ];
  for (const manifest of [fleetManifest("arena", 8), inRegion("eu"), inRegion("us"), secret, ...policies])
    await near.apply(manifest);
  await Promise.all([far.untilReady("arena", 8), ...["arena", "eu", "us"].map((fleet) => near.untilReady(fleet, 8))]);
  client = createClient(await near.connect(), { timeoutMs: 60_000 });
});
afterAll(() => Promise.all([near?.stop(), far?.stop()]));

test("latencies choose the region on every route, and a repeat by another route has it too", async () => {
  const escaped = JSON.stringify(latencies).replace("ä", "\\u00e4");
  const headers = { "stadion-latencies": escaped, "stadion-max-latency-ms": "95" };
  const grpc = grpcAllocator(near.endpoints.grpc);
  onTestFinished(grpc.close);
  const region = new Promise((resolve) =>
    grpc.raw
      .Allocate({}, Metadata.fromHttp2Headers(headers), () => {})
      .on("metadata", (got: Metadata) => resolve(got.get("stadion-region")[0])),
  );
  const body = { apiVersion: "allocation.agones.dev/v1", kind: "GameServerAllocation" };
  const { stdout } = await near.cli([
    "allocate",
    "--latencies",
    JSON.stringify(latencies),
    "--request-id",
    "party",
    "-o",
    "json",
  ]);
  expect([
    await region,
    (await allocateOverRest(near.endpoints.http, {}, headers)).body.region,
    (await near.api("POST", RESOURCES, { body, headers })).body.status.region,
    (await near.allocate("us", { latencies })).region,
  ]).toEqual(["us", "us", "us", "us"]);
  expect(await client.allocate({ requestId: "party" })).toMatchObject({ ...JSON.parse(stdout).status, region: "us" });

  const refused = await allocateOverRest(near.endpoints.http, {}, { ...headers, "stadion-max-latency-ms": "50" });
  expect([refused.status, refused.body.message]).toEqual([
    429,
    expect.stringContaining('region us (player "änn" has 90 ms'),
  ]);
});

test("a request goes to the first cluster, whose address is its source", async () => {
  const body = { gameServerSelectors: [inFleet("arena")], multiClusterSetting: { enabled: true } };
  const { source, gameServerName } = (await allocateOverRest(near.endpoints.http, body, { "idempotency-key": "first" }))
    .body;
  expect(source).toBe(far.endpoints.grpc);
  expect(await far.allocate("arena", { requestId: "first" })).toMatchObject({ gameServerName });
  const { stdout } = await near.cli(["allocate", "arena", "--multi-cluster", "--request-id", "first"]);
  expect(stdout).toMatch(new RegExp(`SOURCE\\n${gameServerName} .* ${source}`));
  const onFleetSubject = await near.allocate("arena", { multiClusterSetting: { enabled: true } });
  expect(onFleetSubject.error).toMatchObject({ code: "Invalid", field: "multiClusterSetting.enabled" });
});

test("a frozen cluster is left and then skipped, and holds no match for those requests once it thaws", async () => {
  const pids = new Set([far.endpoints.pid, ...far.endpoints.processes.map(({ pid }) => pid)]);
  const signal = (name: NodeJS.Signals) => pids.forEach((pid) => process.kill(pid, name));
  const seriesOf = async (name: string) => {
    const metrics = await (await fetch(`${near.endpoints.http}/metrics`)).text();
    return Number(new RegExp(`^stadion_${name}\\{.*policy="far".*\\} (\\d+)$`, "m").exec(metrics)?.[1]);
  };
  const owed = () => seriesOf("give_backs_owed");
  const alarms = () => Promise.all(["cluster_skipped", "give_back_wait_seconds"].map(seriesOf));
  const inConsole = async () =>
    (await near.api("GET", "/console/api/overview")).body.causes.filter(({ code }: any) => code === "ClusterSkipped");
  const heldFar = async () => (await far.servers({ state: "Allocated" })).map(({ metadata }) => metadata.name);
  await client.allocate({ ...ACROSS, requestId: "before" });
  const heldBefore = await heldFar();
  onTestFinished(() => signal("SIGCONT"));
  signal("SIGSTOP");

  const grants = await Promise.all(["one", "two"].map((requestId) => client.allocate({ ...ACROSS, requestId })));
  expect(grants).toMatchObject([{ source: "local" }, { source: "local" }]);
  expect(await client.allocate(ACROSS)).toMatchObject({ source: "local" });
  expect(await owed()).toBe(2);
  const why = (await near.cli(["why", "gsap", "far"])).stdout;
  expect(why).toMatch(/skipped until it answers again[^]*2 requests may have taken a server there/);
  await until(async () => (await alarms()).every((value) => value > 0), "the alerts' series show it");
  expect(await inConsole()).toMatchObject([
    { message: expect.stringContaining("policy default/far gets no requests") },
  ]);

  signal("SIGCONT");
  await until(async () => (await owed()) === 0, "the give-backs");
  expect(await alarms()).toEqual([0, 0]);
  expect(await inConsole()).toEqual([]);
  expect(await heldFar()).toEqual(heldBefore);
  expect(await client.allocate({ ...ACROSS, requestId: "one" })).toEqual(grants[0]);
  await until(async () => ((await client.allocate(ACROSS)) as any).source === far.endpoints.grpc, "far is asked again");
  expect(why + near.log() + JSON.stringify((await near.api("GET", "/api/v1/events")).body)).not.toContain(TOKEN);
});

test("a policy for another namespace needs the right to allocate there, and then reaches it", async () => {
  const credential = { apiVersion: "stadion.dev/v1alpha1", kind: "Credential", metadata: { name: "team" } };
  await near.apply({ ...credential, spec: { role: "admin", namespaces: ["team"], tokenSha256: hashToken("team") } });
  const body = policy("borrow", 1, {}, "team");
  const path = "/apis/multicluster.agones.dev/v1/namespaces/team/gameserverallocationpolicies";
  expect((await near.api("POST", path, { body, token: "team" })).status).toBe(403);
  await near.apply(body);
  expect(await client.allocate({ ...ACROSS, namespace: "team" })).toMatchObject({
    state: "Allocated",
    source: "local",
  });

  const accounts = "/api/v1/namespaces/team/serviceaccounts";
  const created = await near.api("POST", accounts, { body: { metadata: { name: "agones-sdk" } }, token: "team" });
  expect([created.status, created.headers["warning"]]).toEqual([201, expect.stringContaining("is not stored")]);
});
