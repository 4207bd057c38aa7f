/** One real host, 150 ms from NATS each way and with TLS, from its first ping to its retirement. */
import { readdirSync, readFileSync } from "node:fs";
import path from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { hostTopics, subjects } from "../../protocol/subjects.js";
import { timestampOf } from "../../protocol/views/metadata.js";
import { endGames } from "../../services/host/agent/index.js";
import { NATS_USERS } from "../../services/lib/pki/index.js";
import { RETIRED_EXIT_CODE } from "../../services/lib/system/lifetime.js";
import { freePort, isRunning, LOOPBACK, packageRoot, readJsonFile } from "../../services/lib/system/index.js";
import { fleetManifest } from "../support/api.js";
import { startCluster, type Cluster } from "../support/cluster.js";
import type { RunningCommand } from "../support/command.js";
import { EXAMPLE_GAME, gameStatus, tellGame } from "../support/example-game.js";
import { serveMetadata } from "../support/metadata-service.js";
import { newToken } from "../support/new-token.js";
import { startOcean } from "../support/ocean.js";
import { reservePortRange, type PortRange } from "../support/ports.js";
import { until } from "../support/wait.js";

const STADION = "/apis/stadion.dev/v1alpha1";

let cluster: Cluster;
let ocean: Awaited<ReturnType<typeof startOcean>>;
let range: PortRange;
let agent: RunningCommand;
let flags: string[];
let pingPort: number;
let game: { name: string; port: number; pid: number };

const get = async (target: string, token?: string) => (await cluster.api("GET", target, token ? { token } : {})).body;
const stateOf = async (name: string) =>
  (await cluster.servers()).find(({ metadata }) => metadata.name === name)?.status?.state;

beforeAll(async () => {
  cluster = await startCluster({ nodes: 1, shards: 2 });
  await cluster.startServer("one");
  [ocean, range, pingPort] = [
    await startOcean(cluster.natsAddresses[0]!, 150),
    await reservePortRange(10),
    await freePort(),
  ];
  flags = ["--join", await cluster.stadion("credential", "create", "hosts", "--role", "join"), "--nats", ocean.address];
  flags.push("--region", "eu", "--ping-port", `${pingPort}`, "--port-range", `${range.from}-${range.to}`);
  flags.push("--game-user", String(process.getuid?.()));
  agent = await cluster.startAgent("far", ...flags);
  await cluster.apply(fleetManifest("arena", 1, { container: { command: EXAMPLE_GAME } }));
  const [{ metadata, status }] = (await cluster.untilReady("arena", 1)) as [any];
  game = { name: metadata.name, port: status.ports[0].port, pid: (await gameStatus(status.ports[0].port)).pid };
});

afterAll(async () => {
  await agent?.stop("SIGKILL");
  await endGames(path.join(cluster.dir, "far"));
  ocean.close();
  range.release();
  await cluster.stop();
});

test("a matchmaker reads the region's ping address, and it answers", async () => {
  const token = await newToken(cluster, "mm", "matchmaker", "default");
  const [{ metadata, status }] = (await get(`${STADION}/regions`, token)).items;
  expect([metadata.name, status.pings[0].udp]).toEqual(["eu", `${LOOPBACK}:${pingPort}`]);
  expect(await (await fetch(status.pings[0].http)).text()).toBe("ok");
  expect(await tellGame(pingPort, "hello")).toBe("hello");
  expect(await cluster.stadion("get", "regions")).toMatch(new RegExp(`^eu +1/1 .* ${LOOPBACK}:${pingPort}$`, "m"));
});

test("resets and silent stalls make the host neither flap nor lose an SDK call or a match", async () => {
  const { keys } = readJsonFile<any>(path.join(cluster.out, "cluster.json"));
  const nats = await cluster.connect({ user: NATS_USERS.server, pass: keys.serverPassword });
  const reconnections = () => agent.output().split("connected to NATS again").length - 1;
  const heartbeat = () =>
    new Promise((callback) => nats.subscribe(subjects.fromHost("far", hostTopics.heartbeat), { max: 1, callback }));
  async function silences(): Promise<number> {
    // An inspection is answered once all that came before it is stored.
    await get(`${STADION}/hosts/far/inspect`);
    const { items } = await get("/api/v1/events");
    return items.reduce((sum: number, { reason, count }: any) => sum + (reason === "HostSilent" ? count : 0), 0);
  }
  async function staysThrough(how: "reset" | "stall", meanwhile?: () => Promise<unknown>): Promise<boolean> {
    const silencesBefore = await silences();
    // Just after a heartbeat, which leaves a busy machine a second more than the worst case does.
    await heartbeat();
    const before = reconnections();
    ocean[how]();
    await Promise.all([until(() => reconnections() > before, `it is back after a ${how}`), meanwhile?.()]);
    await heartbeat();
    return (await silences()) === silencesBefore;
  }
  // A busy machine can use up the second that is to spare, but never saves any: an agent that is too slow to notice a
  // stall is silent every time.
  const stayed = await staysThrough("stall", () => tellGame(game.port, "ALLOCATE", { once: true }));
  expect(await stateOf(game.name)).toBe("Allocated");
  await until(() => stayed || staysThrough("stall"), "a stall goes unnoticed");
  await until(() => staysThrough("reset"), "a reset goes unnoticed");

  await cluster.api("PATCH", `${STADION}/hosts/far`, { body: { spec: { retire: true } } });
  await until(async () => (await get(`${STADION}/hosts/far`)).status.retirement, "the agent answers");
  const { items } = await get("/api/v1/events");
  expect(items.map(({ reason }: any) => reason)).toContain("Retiring");
  expect(await gameStatus(game.port)).toMatchObject({ state: "Allocated", pid: game.pid });
});

test("retire waits for the match, which a spot notice ends, and then leaves nothing of the host", async () => {
  await expect(cluster.stadion("retire", "far", "--timeout", "100ms")).rejects.toThrow("waits for 1 match to finish");
  const metadata = await serveMetadata();
  // Its time has come, so it is also the deadline.
  const deadline = timestampOf(Date.now());
  metadata.notice = { action: "terminate", time: deadline };
  await agent.stop();
  const folder = path.join(cluster.dir, "far/keepers");
  const keepers = readdirSync(folder)
    .filter((file) => file.endsWith(".json"))
    .map((file) => readJsonFile<any>(path.join(folder, file)).process);
  agent = await cluster.startAgent("far", ...flags, "--spot-notice-url", metadata.url);

  expect(await cluster.stadion("retire", "far")).toBe("host.stadion.dev/far retired");
  expect((await agent.ended).code).toBe(RETIRED_EXIT_CODE);
  expect(keepers.map(isRunning)).toEqual([false]);
  const [{ status }] = (await get(`${STADION}/namespaces/default/matches`)).items;
  expect([status.outcome, status.message]).toEqual(["Drained", expect.stringContaining(deadline)]);
  for (const plural of ["hosts", "regions"]) expect((await get(`${STADION}/${plural}`)).items).toEqual([]);
  expect((await cluster.api("GET", `${STADION}/credentials/host.far`)).status).toBe(404);

  await Promise.all([
    expect(cluster.startAgent("far", ...flags)).rejects.toThrow("this host has been retired"),
    expect(cluster.stadion("retire", "far")).resolves.toContain("already retired"),
    expect(cluster.stadion("retire", "farr")).rejects.toThrow("there is no host farr"),
  ]);
  const unit = readFileSync(path.join(packageRoot, "deploy/systemd/stadion-agent.service"), "utf8");
  expect(unit).toContain(`RestartPreventExitStatus=${RETIRED_EXIT_CODE}\n`);
});
