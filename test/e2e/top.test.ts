import { spawnSync } from "node:child_process";
import { expect, onTestFinished, test } from "vitest";
import { HOST_USAGE_PATH, serverUsagePath } from "../../protocol/usage.js";
import { hasCgroups } from "../support/cgroups.js";
import { commandsOf } from "../support/cli.js";
import { fleetManifest } from "../support/dev.js";
import { EXAMPLE_GAME } from "../support/example-game.js";
import { newToken } from "../support/new-token.js";
import { useDev } from "../support/use-dev.js";

const dev = useDev({ hosts: 1, ports: 10 });
const { succeeds, fails } = commandsOf(dev);
const MIB = 2 ** 20;
const scrape = async () =>
  (await fetch(`${dev.endpoints.processes.find(({ role }) => role === "server")!.http}/metrics`)).text();

test.skipIf(process.platform !== "linux")("top and the metrics show real use, or that it is unknown", async () => {
  const resources = { requests: { cpu: "250m", memory: "64Mi" }, limits: { cpu: "2", memory: "256Mi" } };
  await dev.apply(fleetManifest("arena", 2, { container: { command: EXAMPLE_GAME, resources } }));
  await dev.untilReady("arena", 2);
  const [json, table, metrics, hosts] = await Promise.all([
    succeeds("top gameservers -o json"),
    succeeds("top hosts"),
    scrape(),
    dev.api("GET", HOST_USAGE_PATH),
  ]);
  const { items } = JSON.parse(json);
  expect(items).toHaveLength(2);
  for (const server of items) {
    expect(server).toMatchObject({ fleet: "arena", cpuMillis: expect.any(Number), requests: { cpuMillis: 250 } });
    expect(server.limits).toEqual({ cpuMillis: 2000, memoryBytes: 256 * MIB });
    expect(server.memoryBytes).toBeGreaterThan(5 * MIB);
    expect(server.memoryBytes).toBeLessThan(256 * MIB);
  }
  const [host] = hosts.body.items;
  expect(host).toMatchObject({ servers: 2, requests: { cpuMillis: 500 }, limits: { memoryBytes: 512 * MIB } });
  expect(host.games.memoryBytes).toBeGreaterThan(10 * MIB);
  expect(host.memoryBytes).toBeGreaterThan(host.games.memoryBytes);
  expect(table).toMatch(new RegExp(`${host.name} +2 +\\d+m +\\d+% +\\d+m +500m +\\d+Mi +\\d+% +\\d+Mi +128Mi`));
  const arena = 'fleet_name="arena",namespace="default"';
  expect(metrics).toContain(`stadion_fleet_servers_measured{${arena}} 2\n`);
  expect(metrics).toContain(`stadion_fleet_cpu_cores{${arena},type="requested"} 0.5\n`);
  expect(metrics).toMatch(/^stadion_fleet_memory_bytes\{.*type="max"\} \d{7,9}$/m);
  expect(metrics).toMatch(/^stadion_host_memory_bytes\{.*type="games"\} \d{8,9}$/m);
  expect(metrics).toContain(`stadion_host_cpu_cores{host="${host.name}",type="total"}`);
  if (await hasCgroups()) expect(metrics).toContain(`stadion_fleet_cpu_throttled_ratio{${arena}}`);
  expect(spawnSync("promtool", ["check", "metrics"], { input: metrics }).status ?? 0).toBe(0);
  // kubectl divides by these.
  expect((await dev.api("GET", `/api/v1/nodes/${host.name}`)).body.status.allocatable).toMatchObject({
    cpu: expect.stringMatching(/^[1-9]\d*m$/),
    memory: expect.stringMatching(/^[1-9]\d*$/),
  });

  const [viewer, allocator, refusal] = await Promise.all([
    newToken(dev, "other", "viewer", "other"),
    newToken(dev, "caller", "allocator"),
    fails("top fleets"),
  ]);
  expect(refusal).toContain("gameservers --fleet NAME");
  const codeFor = async (token: string, path: string) => (await dev.api("GET", path, { token })).status;
  const paths = [serverUsagePath("default"), serverUsagePath(), serverUsagePath("other"), HOST_USAGE_PATH];
  expect(await Promise.all(paths.map((path) => codeFor(viewer, path)))).toEqual([403, 403, 200, 200]);
  expect(await Promise.all(paths.map((path) => codeFor(allocator, path)))).toEqual([403, 403, 403, 403]);

  const agent = dev.endpoints.processes.find(({ role }) => role === "agent")!.pid;
  process.kill(agent, "SIGSTOP");
  onTestFinished(() => void process.kill(agent, "SIGCONT"));
  const [silent, later, after] = await Promise.all([dev.cli(["top", "gs"]), dev.api("GET", HOST_USAGE_PATH), scrape()]);
  expect(silent.stdout).toMatch(/<unknown> +250m +2000m/);
  expect(silent.stderr).toContain("is unknown, since the host");
  expect(later.body.items).toMatchObject([{ cpuMillis: null, memoryBytes: null }]);
  expect(after).toContain(`stadion_host_usage_known{host="${host.name}"} 0\n`);
  expect(after).not.toMatch(/^stadion_(host|fleet)_(cpu|memory)/m);
});
