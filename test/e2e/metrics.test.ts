import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import path from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { createClient } from "../../services/client/index.js";
import { METRICS } from "../../services/gateway/metrics/catalogue.js";
import { packageRoot } from "../../services/lib/system/index.js";
import { allocateOverRest, inFleet } from "../support/allocator.js";
import { fleetManifest } from "../support/dev.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";
import { hostPool } from "../support/world/cloud.js";

const dev = useDev({ runtime: "simulated", servers: 3, hosts: 2 });
const promtool = (args: string[], input?: string) =>
  spawnSync("promtool", args, { cwd: packageRoot, input, encoding: "utf8" });
const lacksPromtool = promtool(["--version"]).error !== undefined;
const read = (file: string) => readFileSync(path.join(packageRoot, file), "utf8");

const AUTOSCALERS = "/apis/autoscaling.agones.dev/v1/namespaces/default/fleetautoscalers";
const PATIENTLY = { timeout: 60_000, interval: 100 };

let gateways: { name: string; http?: string }[];
const scrapeAll = () => Promise.all(gateways.map(async ({ http }) => (await fetch(`${http}/metrics`)).text()));

/** As `sum(name{labels})` would, over every gateway. */
function sumOf(scrapes: string[], name: string, labels: Record<string, string> = {}): number {
  const pairs = Object.entries(labels).map(([key, value]) => new RegExp(`[{,]${key}="${value}"`));
  const lines = scrapes.join("").split("\n");
  const samples = lines.filter((line) => line.split(/[{ ]/)[0] === name && pairs.every((pair) => pair.test(line)));
  return samples.length === 0 ? NaN : samples.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
}

const untilSum = (value: number, name: string, labels?: Record<string, string>) =>
  until(async () => sumOf(await scrapeAll(), name, labels) === value, `${name} ${JSON.stringify(labels)} is ${value}`);

beforeAll(async () => {
  gateways = dev.endpoints.processes.filter(({ role }) => role === "server");
  const server = {
    counters: { rooms: { capacity: 4 } },
    lists: { guests: { capacity: 2 } },
    players: { initialCapacity: 8 },
  };
  await dev.apply(fleetManifest("arena", 5, { server }));
  await dev.apply(
    fleetManifest("nowhere", 2, {
      server: { template: { spec: { nodeSelector: { gpu: "yes" }, containers: [{ name: "game", image: "game:1" }] } } },
    }),
  );
  await dev.apply({
    ...{ apiVersion: "multicluster.agones.dev/v1", kind: "GameServerAllocationPolicy", metadata: { name: "here" } },
    spec: { priority: 1, weight: 1, connectionInfo: { namespace: "default" } },
  });
  await dev.apply({
    ...{ apiVersion: "autoscaling.agones.dev/v1", kind: "FleetAutoscaler", metadata: { name: "arena" } },
    spec: { fleetName: "arena", policy: { type: "Buffer", buffer: { bufferSize: 5, maxReplicas: 5 } } },
  });
  await dev.untilReady("arena", 5);
});

test("the cluster's state is counted once, though three gateways know it", async () => {
  const client = createClient(await dev.connect(), { timeoutMs: 60_000 });
  await client.allocate({ fleet: "arena", counters: { rooms: { action: "Increment", amount: 3 } } });
  await client.allocate({ selectors: [inFleet("nowhere"), inFleet("arena")] });
  await allocateOverRest(gateways[1]!.http!, { gameServerSelectors: [inFleet("arena")] });
  await client.allocate({ fleet: "nowhere" });

  await untilSum(3, "agones_fleets_replicas_count", { name: "arena", type: "allocated" });
  await untilSum(2, "stadion_servers_unplaced", { fleet_name: "nowhere" });
  await untilSum(1, "agones_fleet_autoscalers_limited", { name: "arena", fleet_name: "arena" });
  const scrapes = await scrapeAll();
  const arena = { fleet_name: "arena", namespace: "default" };
  const expected: [string, Record<string, string>, number][] = [
    ["stadion_cluster_reporter", {}, 1],
    ["stadion_gateway_ready", {}, 3],
    ["agones_gameservers_count", { ...arena, type: "Ready" }, 2],
    ["agones_gameservers_count", { ...arena, type: "Allocated" }, 3],
    ["agones_gameservers_allocations_total", arena, 3],
    ["agones_gameservers_total", { ...arena, type: "Ready" }, 5],
    ["agones_gameserver_state_duration_count", { ...arena, type: "Ready" }, 3],
    ["agones_gameserver_player_capacity_total", arena, 40],
    ["agones_fleet_rollout_percent", { name: "arena", type: "desired_replicas" }, 5],
    ["agones_fleet_counters", { name: "arena", counter: "rooms", type: "allocated_count" }, 3],
    ["agones_fleet_lists", { name: "arena", list: "guests", type: "total_capacity" }, 10],
    ["agones_fleet_autoscalers_buffer_limits", { name: "arena", type: "max" }, 5],
    ["agones_nodes_count", {}, 2],
  ];
  expect(expected.map(([name, labels]) => [name, labels, sumOf(scrapes, name, labels)])).toEqual(expected);
});

test("each allocation is counted by the supervisor that answered it, on every route", async () => {
  const scrapes = await scrapeAll();
  const answered = (labels: Record<string, string>) =>
    sumOf(scrapes, "agones_gameserver_allocations_duration_seconds_count", labels);
  // A resend on a slow machine is answered, and counted, again.
  expect(answered({ fleet_name: "arena", status: "Allocated" })).toBeGreaterThanOrEqual(3);
  expect(answered({ fleet_name: "nowhere", status: "UnAllocated" })).toBeGreaterThanOrEqual(1);
  expect(sumOf(scrapes, "stadion_commit_duration_seconds_count")).toBeGreaterThan(0);

  const before = answered({ status: "UnAllocated" });
  await dev.allocate("nowhere");
  expect(
    sumOf(await scrapeAll(), "agones_gameserver_allocations_duration_seconds_count", { status: "UnAllocated" }),
  ).toBe(before + 1);
});

describe.skipIf(lacksPromtool)("promtool, where Debian's prometheus package is installed,", () => {
  test("accepts every gateway's metrics", async () => {
    for (const scrape of await scrapeAll())
      expect(promtool(["check", "metrics"], scrape)).toMatchObject({ status: 0, stderr: "" });
  });

  test("accepts the rules, and they fire when they should", () => {
    expect(promtool(["check", "config", "deploy/prometheus/prometheus.yaml"])).toMatchObject({ status: 0 });
    expect(promtool(["test", "rules", "test/e2e/alert-rules.yaml"])).toMatchObject({ status: 0, stderr: "" });
  });
});

test("every metric is served and documented, and the rules use no other", async () => {
  await dev.apply(hostPool("idle", { maxHosts: 0 }));
  await until(async () => (await scrapeAll()).join("").includes('pool="idle"'), "the pool has series");
  const served = (await scrapeAll()).join("");
  const names = Object.keys(METRICS);
  // Simulated hosts use nothing, so top.test.ts has those.
  const isOfUse = (name: string) => /^stadion_(host_|fleet_(cpu|memory|servers_measured))/.test(name);
  expect(names.filter((name) => !isOfUse(name) && !served.includes(`# TYPE ${name} `))).toEqual([]);
  expect(names.filter((name) => !read("docs/metrics.md").includes(`\`${name}\``))).toEqual([]);
  const used = read("deploy/prometheus/alerts.yaml").match(/\b(agones|stadion)_\w+/g)!;
  expect(used.filter((name) => Number.isNaN(sumOf([served], name)))).toEqual([]);
});

test("an autoscaler's series describe the policy in force, whichever holds it", async () => {
  const buffer = (maxReplicas: number) => ({ type: "Buffer", buffer: { bufferSize: 2, maxReplicas } });
  const schedule = (start: string, policy: object) => ({ type: "Schedule", schedule: { between: { start }, policy } });
  const [open, later] = [schedule("2020-01-01T00:00:00Z", buffer(7)), schedule("2999-01-01T00:00:00Z", buffer(8))];
  const failing = { type: "Counter", counter: { key: "absent", bufferSize: 1, maxCapacity: 9 } };
  const series = async (name: string, labels = {}) =>
    sumOf(await scrapeAll(), `agones_fleet_autoscalers_${name}`, { name: "nowhere", ...labels });
  const cases: [policy: object, applied: string, able: number, max: number][] = [
    [open, "Schedule", 1, 7],
    [later, "", 1, NaN],
    [{ type: "Chain", chain: [later, failing, buffer(9)] }, "Chain:2:Buffer", 1, 9],
    [{ type: "Chain", chain: [open, buffer(9)] }, "Chain:0:Schedule", 1, 7],
    [failing, "", 0, NaN],
  ];
  for (const [policy, applied, able, max] of cases) {
    const kind = { apiVersion: "autoscaling.agones.dev/v1", kind: "FleetAutoscaler" };
    await dev.apply({ ...kind, metadata: { name: "nowhere" }, spec: { fleetName: "nowhere", policy } });
    const status = async () => (await dev.api("GET", `${AUTOSCALERS}/nowhere`)).body.status;
    await expect.poll(status, PATIENTLY).toMatchObject({ lastAppliedPolicy: applied, ableToScale: able === 1 });
    const names = ["able_to_scale", "current_replicas_count", "desired_replicas_count"];
    const values = () => Promise.all([...names.map((name) => series(name)), series("buffer_limits", { type: "max" })]);
    await expect.poll(values, PATIENTLY).toEqual([able, 2, 2, max]);
  }
});

test("a fleet has series while it has no server, and none once it and its autoscaler are deleted", async () => {
  await dev.apply(fleetManifest("empty", 0));
  await untilSum(0, "agones_gameservers_count", { fleet_name: "empty" });
  await dev.api("DELETE", `${AUTOSCALERS}/nowhere`);
  for (const name of ["nowhere", "empty"])
    await dev.api("DELETE", `/apis/agones.dev/v1/namespaces/default/fleets/${name}`);
  const left = async () => (await scrapeAll()).join("").match(/^agones_\w+(?=.*name="(nowhere|empty)")/gm);
  await expect.poll(left, PATIENTLY).toBeNull();
});

test("another gateway reports when the reporter is killed", async () => {
  const scrapes = await scrapeAll();
  const [reporter] = gateways.splice(
    scrapes.findIndex((scrape) => sumOf([scrape], "stadion_cluster_reporter") === 1),
    1,
  );
  await dev.kill(reporter!.name);
  await untilSum(3, "agones_gameservers_count", { fleet_name: "arena", type: "Allocated" });
  expect(sumOf(await scrapeAll(), "stadion_cluster_reporter")).toBe(1);
});
