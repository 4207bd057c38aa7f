import { readdirSync } from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { createClient } from "../../services/client/index.js";
import { identify } from "../../services/lib/system/index.js";
import { fleetManifest } from "../support/dev.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";

const dev = useDev({ runtime: "simulated", servers: 2, hosts: 3 });

test("--servers runs separate servers on three NATS nodes, and they share the shards", async () => {
  const { processes, pid } = dev.endpoints;
  expect(processes.map(({ name }) => name)).toEqual(["server-0", "server-1", "nats-0", "nats-1", "nats-2", "agent-0"]);
  expect(new Set([pid, ...processes.map((each) => each.pid)]).size).toBe(7);
  expect(readdirSync(path.join(dev.dir, "nats")).filter((name) => name.endsWith(".conf"))).toHaveLength(3);
  const list = async (plural: string) =>
    (await dev.api("GET", `/apis/stadion.dev/v1alpha1/${plural}`, { server: processes[1].api })).body.items;
  expect(await list("hosts")).toHaveLength(3);
  expect(await list("shards")).toHaveLength(16);
  await until(
    async () => new Set((await list("shards")).map((shard: any) => shard.status.owner)).size === 2,
    "both own shards",
  );
});

test("one that dies is reported and stays dead until it is asked for, while the rest go on", async () => {
  await dev.apply(fleetManifest("arena", 2));
  await dev.untilReady("arena", 2);
  const client = createClient(await dev.connect(), { timeoutMs: 90_000 });
  await dev.kill("server-1", "nats-2");
  await until(() => /server-1 .* SIGKILL/.test(dev.log()) && /nats-2 .* SIGKILL/.test(dev.log()), "both are reported");
  expect((await client.allocate({ fleet: "arena", waitSeconds: 30 })).state).toBe("Allocated");
  expect(dev.endpoints.processes.filter(({ pid }) => !identify(pid)).map(({ name }) => name)).toEqual([
    "server-1",
    "nats-2",
  ]);

  await dev.revive();
  const { http } = dev.endpoints.processes[1];
  await until(async () => (await fetch(`${http}/readyz`)).ok, "the server is ready again");
  const pids = dev.endpoints.processes.map(({ pid }) => pid);
  await client.close();
  expect((await dev.interrupt("SIGTERM")).code).toBe(0);
  expect(pids.filter(identify)).toEqual([]);
});
