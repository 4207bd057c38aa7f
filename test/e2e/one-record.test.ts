/** Whatever becomes of a host's folder or its name, each real process has one record, and stopping stops it. */
import { cpSync, existsSync, mkdirSync, readdirSync, renameSync, rmSync } from "node:fs";
import { userInfo } from "node:os";
import path from "node:path";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { endGames } from "../../services/host/agent/index.js";
import { endProcess, identify } from "../../services/lib/system/index.js";
import { inFleet } from "../support/allocator.js";
import { fleetManifest } from "../support/api.js";
import { startCluster, type Cluster } from "../support/cluster.js";
import { runStadion, type RunningCommand } from "../support/command.js";
import { startDev } from "../support/dev.js";
import { reservePortRange } from "../support/ports.js";
import { PUPPET, tellPuppet } from "../support/puppet.js";
import { until } from "../support/wait.js";

const puppets = (replicas: number, spec = {}) =>
  fleetManifest("arena", replicas, { container: { command: PUPPET }, spec });

describe.skipIf(process.platform !== "linux")("a host with a match (Linux only)", () => {
  let cluster: Cluster;
  let ports: Awaited<ReturnType<typeof reservePortRange>>;
  let agent: RunningCommand;
  let join: string;
  let match: { name: string; port: number; pid: number; keeper: number };

  const folder = (machine = "rack") => path.join(cluster.dir, machine);
  const startAgent = (machine: string, ...args: string[]) =>
    cluster.startAgent(
      machine,
      "--port-range",
      `${ports.from}-${ports.to}`,
      "--game-user",
      userInfo().username,
      ...args,
    );
  const record = async () => (await cluster.servers()).find(({ metadata }) => metadata.name === match.name);

  function emptyFolder(but = "identity.json"): void {
    for (const name of readdirSync(folder())) if (name !== but) rmSync(path.join(folder(), name), { recursive: true });
  }

  /** Only a host that has been heard in full gives a server, so the match is judged after that. */
  async function expectMatchIsKeptAndStops(): Promise<void> {
    await cluster.stadion("scale", "fleet", "arena", "--replicas", "3");
    await cluster.untilReady("arena", 2);
    expect((await record())?.status?.state).toBe("Allocated");
    expect((await tellPuppet(match.port)).pid).toBe(match.pid);
    const games = await Promise.all(
      (await cluster.servers())
        .filter(({ status }) => status?.state !== "Shutdown" && status?.state !== "Unhealthy")
        .map(({ status }) => tellPuppet(status!.ports![0]!.port)),
    );
    await cluster.api("DELETE", `/apis/agones.dev/v1/namespaces/default/gameservers/${match.name}`);
    await cluster.apply(puppets(0));
    await until(async () => (await cluster.servers()).length === 0, "every record is gone");
    expect(games.filter(({ pid }) => identify(pid))).toEqual([]);
  }

  beforeAll(async () => {
    [cluster, ports] = [await startCluster({ nodes: 1, shards: 2 }), await reservePortRange(20)];
    await cluster.startServer("server");
    join = await cluster.stadion("credential", "create", "hosts", "--role", "join");
    agent = await startAgent("rack", "--join", join);
  });
  beforeEach(async ({ onTestFailed }) => {
    onTestFailed(() => console.error(cluster.log()));
    await cluster.apply(puppets(2));
    await cluster.untilReady("arena", 2);
    const { body } = await cluster.api("POST", "/gameserverallocation", {
      body: { gameServerSelectors: [inFleet("arena")] },
    });
    const { port } = body.ports[0];
    await until(async () => (await tellPuppet(port)).state === "Allocated", "the game knows of its match");
    match = { name: body.gameServerName, port, ...(await tellPuppet(port)) };
  });
  afterAll(async () => {
    await agent?.stop("SIGKILL");
    await endGames(folder());
    await cluster.stop();
    ports.release();
  });

  test("refuses an agent with a copy of its credential or its folder, and says how to join", async () => {
    mkdirSync(folder("clone"));
    cpSync(path.join(folder(), "identity.json"), path.join(folder("clone"), "identity.json"));
    await expect(startAgent("clone", "--name", "rack")).rejects.toThrow(/"rack" is another agent.*--join/);
    cpSync(folder(), folder("copy"), { recursive: true, filter: (file) => !/(\.sock|locks|games|logs)$/.test(file) });
    await expect(startAgent("copy", "--name", "rack")).rejects.toThrow(/is a copy of .*--join/);
    expect(await cluster.stadion("why", "host", "rack")).toContain("A second agent");
    await expectMatchIsKeptAndStops();
  });

  test("refuses its folder once it is moved, and keeps its match when it is emptied", async () => {
    await agent.stop("SIGKILL");
    renameSync(folder(), folder("moved"));
    await expect(startAgent("moved", "--name", "rack")).rejects.toThrow(/was moved from .*move it back/);
    renameSync(folder("moved"), folder());
    emptyFolder();
    agent = await startAgent("rack");
    expect((await tellPuppet(match.port)).keeper).toBe(match.keeper);
    expect(identify(match.keeper)).toBeDefined();
    await expectMatchIsKeptAndStops();
  });

  test("keeps it when its folder is emptied under the running agent", async () => {
    emptyFolder();
    await until(() => existsSync(path.join(folder(), "servers")), "the folder is filled again");
    await expectMatchIsKeptAndStops();
  });

  test("keeps it when its keeper is lost as well", async () => {
    await agent.stop("SIGKILL");
    await endProcess(identify(match.keeper)!, 0, "SIGKILL");
    emptyFolder();
    agent = await startAgent("rack");
    await expectMatchIsKeptAndStops();
  });

  test("keeps it when it loses its credential too, and joins under another name", async () => {
    await agent.stop("SIGKILL");
    emptyFolder("");
    agent = await startAgent("rack", "--name", "shelf", "--join", join);
    await until(async () => (await record())?.status?.nodeName === "shelf", "the match has moved");
    await cluster.stadion("delete", "host", "rack");
    await expectMatchIsKeptAndStops();
  });
});

test("dev keeps its hosts without --hosts, and neither shrinks nor moves over a match", async () => {
  const dev = await startDev({ hosts: 2 });
  onTestFinished(() => dev.stop());
  await dev.apply(puppets(2, { scheduling: "Distributed" }));
  await dev.untilReady("arena", 2);
  const matches = [await dev.allocate("arena"), await dev.allocate("arena")];
  const { gameServerName, ports } = matches.find(({ nodeName }) => nodeName === "host-1");
  const { pid } = await tellPuppet(ports[0].port);
  const hosts = async () =>
    (await dev.api("GET", "/apis/stadion.dev/v1alpha1/hosts")).body.items.map(({ metadata }: any) => metadata.name);

  await dev.kill();
  await expect(dev.start(["--hosts", "1"])).rejects.toThrow(`would end 1 match (${gameServerName} on host-1)`);
  const moved = `${dev.dir}-moved`;
  renameSync(dev.dir, moved);
  const refusal = await runStadion(["dev", "--data", moved]).finally(() => renameSync(moved, dev.dir));
  expect(refusal.stderr).toContain("move it back, start `stadion dev` on it");
  await dev.start([]);
  expect(await hosts()).toEqual(["host-0", "host-1"]);
  expect([(await tellPuppet(ports[0].port)).pid, (await dev.servers({ state: "Allocated" })).length]).toEqual([pid, 2]);

  await dev.api("DELETE", `/apis/agones.dev/v1/namespaces/default/gameservers/${gameServerName}`);
  await until(() => !identify(pid), "the match on the second host is over");
  await dev.untilReady("arena", 1);
  await dev.kill();
  await dev.start(["--hosts", "1"]);
  await until(async () => (await hosts()).length === 1, "the second host is gone");
  expect(await dev.servers({ state: "Allocated" })).toHaveLength(1);
});
