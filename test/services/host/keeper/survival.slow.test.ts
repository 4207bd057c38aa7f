import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import type { NatsConnection } from "nats";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { endGames } from "../../../../services/host/agent/index.js";
import { hasVariable, liveProcesses } from "../../../../services/host/keeper/process/process-table.js";
import { endProcess, identify } from "../../../../services/lib/system/index.js";
import { EXAMPLE_GAME, gameStatus, tellGame } from "../../../support/example-game.js";
import { specWith, startLoneHost, type LoneServer } from "../../../support/lone-host.js";
import { startNats, type TestNats } from "../../../support/nats.js";
import { logged } from "../../../support/use-hosts.js";
import { until } from "../../../support/wait.js";

let server: TestNats;
let nats: NatsConnection;
beforeAll(async () => void (nats = await (server = await startNats()).connect()));
afterAll(() => server.stop());

async function newHost(options?: Parameters<typeof startLoneHost>[1]) {
  const host = await startLoneHost(nats, options);
  onTestFinished(() => host.close());
  return host;
}

const game = specWith({ command: EXAMPLE_GAME });
const kill = (pid: number) => endProcess(identify(pid)!, 0, "SIGKILL");
const sees = (port: number, state: string) =>
  until(async () => (await gameStatus(port)).state === state, `the game's watch shows ${state}`);

test("a match outlives its agent with unbroken streams, and what it said meanwhile arrives", async () => {
  const host = await newHost({ dataDir: "deep/".repeat(30) });
  const match = host.start(game);
  const port = await match.ready();
  match.allocate();
  await sees(port, "Allocated");
  const before = await gameStatus(port);
  const keepers = host.keepers();

  await host.stopAgent();
  expect(await tellGame(port, "LABEL round 2", { once: true })).toBe("ACK: LABEL round 2");
  await host.startAgent();

  const report = await match.reported(
    ({ steps }) => steps?.some(({ sdk }) => sdk.call === "label"),
    "reports its label",
  );
  expect(report.steps).toEqual([{ number: 2, sdk: { call: "label", key: "agones.dev/sdk-round", value: "2" } }]);
  match.show({ labels: { heard: "again" } });
  await until(async () => (await gameStatus(port)).labels.heard, "the first watch still works");
  expect(await gameStatus(port)).toMatchObject({ pid: before.pid, streamErrors: 0 });
  expect(host.keepers()).toEqual(keepers);
  expect(host.heartbeat()).toMatchObject({ servers: 1, heldServers: 1, free: { ports: { default: 49 } } });
  expect(host.keeperErrors()).toBe("");
});

test("when a keeper dies, a match plays on and finds the SDK again, and a free server is given up", async () => {
  const host = await newHost();
  // The SDK opens its stream at the first ping. One that it opened to the next keeper would be judged.
  const pinging = specWith({ command: EXAMPLE_GAME, env: [{ name: "HEALTH_EVERY_MS", value: "40" }] });
  const [match, free] = [host.start(pinging), host.start(game)];
  const [port] = await Promise.all([match.ready(), free.ready()]);
  match.allocate();
  await sees(port, "Allocated");
  const { pid } = await gameStatus(port);
  // Only the next keeper reads this. A slow machine would fail so strict a check while the game was starting.
  const record = path.join(host.dataDir, "servers", match.uid, "origin.json");
  const origin = JSON.parse(readFileSync(record, "utf8"));
  Object.assign(origin.placement.spec.health, { initialDelaySeconds: 0, periodSeconds: 1, failureThreshold: 1 });
  writeFileSync(record, JSON.stringify(origin));

  await kill(host.keepers()[0]!.pid);

  expect(await free.reported(({ fault }) => fault, "is given up")).toMatchObject({
    phase: "running",
    fault: { code: "KeeperLost" },
  });
  await until(async () => (await tellGame(port, "LABEL still here")).startsWith("ACK"), "the SDK answers again");
  // A server that starts now misses its health deadline later than the adopted match would have.
  const silent = host.start(
    specWith(
      { command: ["sleep", "600"] },
      {},
      { health: { initialDelaySeconds: 1, periodSeconds: 1, failureThreshold: 1 } },
    ),
  );
  await silent.reported(({ fault }) => fault?.code === "HealthCheckFailed", "fails its health check");
  expect(match.reports.filter(({ fault }) => fault)).toEqual([]);
  expect(await gameStatus(port)).toMatchObject({ pid });
  await logged(match, "LABEL still here");

  expect((await match.stop()).fault).toBeUndefined();
  expect(identify(pid)).toBeUndefined();
});

test("a server that was allocated while its host thought it free survives the keeper's death", async () => {
  const host = await newHost();
  const match = host.start(game);
  await sees(await match.ready(), "Ready");
  await kill(host.keepers()[0]!.pid);
  await match.reported(({ fault }) => fault?.code === "KeeperLost", "is given up");

  match.allocate();
  await until(() => {
    host.send({ type: "sync", id: 1 });
    return match.reports.at(-1)?.fault === undefined;
  }, "the fault is withdrawn");
  expect(match.reports.at(-1)).toMatchObject({ phase: "running", seen: { state: "Allocated" } });
});

test("after an upgrade the old keeper stays until its last game ends, and new games get the new one", async () => {
  const host = await newHost({ version: "1.0.0" });
  const old = host.start(game);
  const port = await old.ready();
  const [oldKeeper] = host.keepers();

  await host.stopAgent();
  await host.startAgent({ version: "1.1.0" });
  const fresh = host.start(game);
  await fresh.ready();
  old.allocate();
  await sees(port, "Allocated");
  expect((await gameStatus(port)).streamErrors).toBe(0);
  expect(host.keepers()).toHaveLength(2);

  await old.stop();
  old.forget();
  await until(() => !identify(oldKeeper!.pid), "the old keeper has gone");
  expect((await gameStatus(await fresh.ready())).streamErrors).toBe(0);
  expect(host.keepers()).toHaveLength(1);
});

test("after a reboot every server is reported missing, and its port is free", async () => {
  const host = await newHost();
  const match = host.start(game);
  const port = await match.ready();
  match.allocate();
  await sees(port, "Allocated");
  const { pid } = await gameStatus(port);

  await host.stopAgent();
  await kill(host.keepers()[0]!.pid);
  await kill(pid);
  await host.startAgent();

  expect((await match.ended()).fault?.code).toBe("ProcessMissing");
  await until(() => host.heartbeat().free.ports.default === 50, "the port is free");
  expect(readdirSync(path.join(host.dataDir, "games"))).toEqual([]);
});

test.each(["its agent", "no agent", "no agent and no keeper"])(
  "ending all games with %s leaves no process",
  async (who) => {
    const host = await newHost();
    const script = "sleep 600 & echo pid $!; setsid sleep 600 & echo pid $!; echo pid $$; wait";
    const busy = host.start(specWith({ command: ["sh", "-c", script.replaceAll("$", "$$$$")] }));
    const pids = await until(async () => {
      const found = [...(await busy.log()).matchAll(/pid (\d+)/g)].map(([, pid]) => Number(pid));
      return found.length === 3 && found;
    }, "the game has started its helpers");
    const keeper = host.keepers()[0]!.pid;

    await host.stopAgent(who === "its agent");
    if (who === "no agent and no keeper") await kill(keeper);
    if (who !== "its agent") await endGames(host.dataDir);

    expect([...pids, keeper].filter((pid) => identify(pid))).toEqual([]);
    expect(host.keepers()).toEqual([]);
  },
);

test.skipIf(process.platform !== "linux")(
  "keepers and agents that die while games start leak no process and no port (Linux only)",
  async () => {
    const host = await newHost();
    const spec = specWith(
      { command: ["sleep", "600"] },
      { initContainers: [{ name: "first", command: ["true"] }] },
      { health: { disabled: true } },
    );
    const servers: LoneServer[] = [];
    for (const victim of ["keeper", "agent", "keeper"]) {
      const wave = Array.from({ length: 6 }, () => host.start(spec));
      servers.push(...wave);
      await wave[0]!.reported(({ phase }) => phase !== "accepted", "has begun");
      if (victim === "keeper") await kill(host.keepers()[0]!.pid);
      else await host.stopAgent().then(() => host.startAgent());
    }
    const processesOf = (uid: string) =>
      liveProcesses().filter(({ pid }) =>
        hasVariable(pid, "STADION_SERVER_DIR", path.join(host.dataDir, "games", uid)),
      );
    expect(Math.max(...servers.map(({ uid }) => processesOf(uid).length))).toBeLessThanOrEqual(1);

    await Promise.all(servers.map((each) => each.stop(0)));
    expect(servers.flatMap(({ uid }) => processesOf(uid))).toEqual([]);
    await until(() => host.heartbeat().free.ports.default === 50, "every port is free");
    expect(host.keeperErrors()).toBe("");
  },
);

test("simulated servers outlive their agent too", async () => {
  const host = await newHost({ runtime: "simulated" });
  const [kept, stopped] = [host.start(game), host.start(game)];
  const [port] = await Promise.all([kept.ready(), stopped.ready()]);
  await stopped.stop();

  await host.stopAgent();
  kept.reports.length = 0;
  await host.startAgent();

  expect(await kept.reported(() => true, "is reported again")).toMatchObject({ phase: "running", ports: [{ port }] });
  expect(host.heartbeat().servers).toBe(1);
});
