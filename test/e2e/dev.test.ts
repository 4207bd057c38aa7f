import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, statSync } from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { identify } from "../../services/lib/system/index.js";
import { fleetManifest } from "../support/dev.js";
import { PUPPET, tellPuppet } from "../support/puppet.js";
import { useDev } from "../support/use-dev.js";
import { until } from "../support/wait.js";

const HEALTH = { initialDelaySeconds: 10, periodSeconds: 1, failureThreshold: 4 };
const puppets = (name: string, replicas: number, { args = [] as string[], health = HEALTH } = {}) =>
  fleetManifest(name, replicas, { container: { command: PUPPET, args }, server: { health } });
const portOf = (server: any): number => (server.status ?? server).ports[0].port;

describe("a dev with a match in play", () => {
  const dev = useDev();
  let match: any;
  let game: number;

  test("writes its files for the owner alone, and keeps secrets out of its output", () => {
    for (const file of ["kubeconfig", "endpoints.json", "dev.json", "nats/nats-0.conf", "tls/key.pem"]) {
      expect(statSync(path.join(dev.dir, file)).mode & 0o777, file).toBe(0o600);
    }
    expect(readFileSync(path.join(dev.dir, "nats/nats-0.conf"), "utf8")).toContain("sync_interval: always");
    expect(dev.endpoints.processes.map(({ role }) => role)).toEqual(["server", "nats", "agent"]);
    expect(dev.log()).not.toContain(dev.endpoints.nats.pass);
    expect(dev.log()).not.toContain(new URL(dev.endpoints.console).searchParams.get("token"));
  });

  test("after kill -9 of dev, its agent and NATS, the match plays on and is still Allocated", async () => {
    await dev.apply(puppets("arena", 2));
    await dev.untilReady("arena", 2);
    match = await dev.allocate("arena", { requestId: "match-1" });
    game = (await tellPuppet(portOf(match))).pid;
    const [spare] = await dev.untilReady("arena", 1);
    const { processes, pid, ...before } = dev.endpoints;

    await dev.kill();
    await dev.start();
    expect(dev.endpoints).toMatchObject(before);
    // Nothing marks that a deadline has passed without effect, so this waits out twice the health deadline.
    await sleep(2 * HEALTH.periodSeconds * HEALTH.failureThreshold * 1000);

    expect(await tellPuppet(portOf(match))).toMatchObject({ pid: game, state: "Allocated" });
    const allocated = await dev.servers({ state: "Allocated" });
    expect(allocated.map(({ metadata }) => metadata.name)).toEqual([match.gameServerName]);
    expect((await dev.allocate("arena", { requestId: "match-1" })).gameServerName).toBe(match.gameServerName);
    const next = await dev.allocate("arena", { waitSeconds: 30 });
    expect(next.gameServerName).toBe(spare.metadata.name);
    await until(async () => (await tellPuppet(portOf(next))).state === "Allocated", "its old watch has told it");
  });

  test("after kill -9 of dev alone, the next one ends the NATS and the agent that were left", async () => {
    const left = dev.endpoints.processes.map(({ pid }) => pid);
    await dev.kill("dev");
    expect(left.filter(identify)).toHaveLength(2);
    await dev.start();
    expect(left.filter(identify)).toEqual([]);
    expect((await tellPuppet(portOf(match))).pid).toBe(game);
  });

  test("a NATS and an agent that die under a single dev are started again", async () => {
    await dev.kill("nats", "agent");
    await until(() => dev.endpoints.processes.every(({ pid }) => identify(pid)), "both run again");
    await dev.apply(puppets("arena", 3));
    await dev.untilReady("arena", 1);
    expect((await tellPuppet(portOf(match))).pid).toBe(game);
  });

  test("Ctrl-C leaves no process behind: no keeper, no game, and none that a game started", async () => {
    const conditions = await Promise.all(
      (await dev.servers()).map((server) => tellPuppet(portOf(server), "start a helper")),
    );
    const pids = [
      ...dev.endpoints.processes.map(({ pid }) => pid),
      ...conditions.flatMap(({ pid, keeper, helper }) => [pid, keeper, helper!]),
    ];
    expect(pids.filter(identify)).toEqual(pids);
    // With its agent gone, dev itself must find the games.
    await dev.kill("agent");
    expect((await dev.interrupt()).code).toBe(0);
    expect(pids.filter(identify)).toEqual([]);
    expect(execFileSync("ps", ["-A", "-ww", "-o", "args"], { encoding: "utf8" })).not.toContain(dev.dir);
    expect(existsSync(path.join(dev.dir, "endpoints.json"))).toBe(false);
  });
});

describe("on a host with a single port", () => {
  const dev = useDev({ ports: 1 });

  /** The successor can only run if the port has come back. */
  async function expectSuccessorOf(pid: number): Promise<void> {
    await until(() => !identify(pid), "the game has gone");
    expect((await tellPuppet(dev.portRange.from)).pid).not.toBe(pid);
  }

  test("a game that never becomes ready is replaced", async () => {
    const health = { initialDelaySeconds: 4, periodSeconds: 1, failureThreshold: 1 };
    await dev.apply(puppets("solo", 1, { args: ["--hang"], health }));
    await expectSuccessorOf((await tellPuppet(dev.portRange.from)).pid);
    await dev.api("DELETE", "/apis/agones.dev/v1/namespaces/default/fleets/solo");
  });

  test.each(["crash", "stop pinging"])("a game told to %s is replaced", async (order) => {
    await dev.apply(puppets("lone", 1));
    const [first] = await dev.untilReady("lone", 1);
    await expectSuccessorOf((await tellPuppet(portOf(first), order)).pid);
    const [second] = await dev.untilReady("lone", 1);
    expect(second.metadata.name).not.toBe(first.metadata.name);
  });
});
