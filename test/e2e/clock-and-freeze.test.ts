/** A real cluster whose clocks are set, and whose supervisor stops without dying. */
import { execFileSync } from "node:child_process";
import { mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { connect, type StadionClient } from "../../services/client/index.js";
import { commandsOf } from "../support/cli.js";
import { isOnPath } from "../support/command.js";
import { fleetManifest, startDev, type Dev } from "../support/dev.js";
import { until } from "../support/wait.js";

const hasFaketime = isOnPath("faketime");
const folder = mkdtempSync(path.join(tmpdir(), "stadion-clock-"));
const clockFile = path.join(folder, "clock");
let dev: Dev;
let client: StadionClient;

function setClock(seconds: number): void {
  writeFileSync(`${clockFile}.new`, `${seconds < 0 ? "" : "+"}${seconds}\n`);
  renameSync(`${clockFile}.new`, clockFile);
}

async function servers(): Promise<any[]> {
  return (await dev.api("GET", "/apis/agones.dev/v1/namespaces/default/gameservers")).body.items;
}

async function scaleTo(replicas: number): Promise<void> {
  await dev.apply(fleetManifest("arena", replicas, { server: { lifetime: { allocatedSeconds: 1800 } } }));
  const able = async () => (await servers()).filter(({ status }) => /Ready|Allocated/.test(status.state));
  await until(async () => (await able()).length === replicas, `${replicas} servers`);
}

beforeAll(async () => {
  setClock(0);
  const env = hasFaketime && {
    LD_PRELOAD: execFileSync("faketime", ["-m", "now", "printenv", "LD_PRELOAD"], { encoding: "utf8" }).trim(),
    FAKETIME_TIMESTAMP_FILE: clockFile,
    FAKETIME_CACHE_DURATION: "1",
    FAKETIME_DONT_FAKE_MONOTONIC: "1",
  };
  dev = await startDev({ runtime: "simulated", servers: 2, args: ["--gateways", "1"], env: env || undefined });
  client = await connect(dev.endpoints.nats);
  await scaleTo(2);
});

afterAll(async () => {
  await client?.close();
  await dev?.stop();
  rmSync(folder, { recursive: true });
});

test.skipIf(!hasFaketime)(
  "a step of the clock stalls nothing, ends no match and forgets no answer (needs faketime)",
  async () => {
    const first = await client.allocate({ fleet: "arena", requestId: "first" });
    let [replicas, stamps] = [2, 0];
    for (const seconds of [3600, -3600, 0]) {
      setClock(seconds);
      // What is made from now on bears the new time.
      await until(async () => {
        const made = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: `stamp-${++stamps}` } };
        const { body } = await dev.api("POST", "/api/v1/namespaces/default/configmaps", { body: made });
        return Math.abs(Date.parse(body.metadata.creationTimestamp) - Date.now() - seconds * 1000) < 600_000;
      }, "the cluster to follow the clock");
      await scaleTo((replicas += 2));
      expect(await client.allocate({ fleet: "arena", requestId: "first" })).toEqual(first);
      expect(await client.allocate({ fleet: "arena" })).toMatchObject({ state: "Allocated" });
      expect(await client.allocate()).toMatchObject({ state: "Allocated" });
      const match = (await servers()).find(({ metadata }) => metadata.name === first.gameServerName);
      expect(match.status.state).toBe("Allocated");
    }
  },
);

test("with every supervisor frozen, why says so", async () => {
  const { succeeds } = commandsOf(dev);
  const untilCalm = () => dev.untilCause("/apis/agones.dev/v1/namespaces/default/fleets/arena", "AllIsWell");
  await untilCalm();
  const { pid } = dev.endpoints.processes.find(({ name }) => name === "server-1")!;
  process.kill(pid, "SIGSTOP");
  try {
    const said = await succeeds("why fleet arena");
    expect(said).toMatch(/^This may be out of date: .*\n\nShard \d+, which runs Fleet arena, is not at work/);
    expect(said).not.toContain("All is well");
  } finally {
    process.kill(pid, "SIGCONT");
  }
  await untilCalm();
});
