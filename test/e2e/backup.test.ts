import { readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import path from "node:path";
import { describe, expect, onTestFailed, onTestFinished, test } from "vitest";
import { endGames } from "../../services/host/agent/index.js";
import { BACKUP_PATH } from "../../services/lib/backup/index.js";

import { createClient, type Allocated, type StadionClient } from "../../services/client/index.js";
import { fleetManifest } from "../support/api.js";
import { commandsOf } from "../support/cli.js";
import { startCluster } from "../support/cluster.js";
import { runStadion } from "../support/command.js";
import { EXAMPLE_GAME, gameStatus } from "../support/example-game.js";
import { temporaryFolder } from "../support/folder.js";
import { reservePortRange } from "../support/ports.js";
import { useDev } from "../support/use-dev.js";
import { newToken } from "../support/new-token.js";
import { until } from "../support/wait.js";

const games = (replicas: number) => fleetManifest("arena", replicas, { container: { command: EXAMPLE_GAME } });

/** Resolves once the game has heard of its match, and gives a check that it still plays it. */
async function startMatch(client: StadionClient, requestId: string) {
  const { gameServerName: name, ports } = (await client.allocate({
    fleet: "arena",
    requestId,
    waitSeconds: 60,
  })) as Allocated;
  const status = () => gameStatus(ports[0]!.port);
  await until(async () => (await status()).state === "Allocated", "the game knows of its match");
  const { pid } = await status();
  return { name, expectPlaying: async () => expect(await status()).toMatchObject({ pid, state: "Allocated" }) };
}

describe("a dev folder", () => {
  const dev = useDev();
  const names = async (state: string) => (await dev.servers({ state })).map(({ metadata }) => metadata.name).sort();

  test("only an admin of the whole cluster gets a backup", async () => {
    const statusFor = async (token: string) => (await dev.api("GET", BACKUP_PATH, { token })).status;
    expect((await dev.api("GET", BACKUP_PATH, { token: null })).status).toBe(401);
    expect(await statusFor(await newToken(dev, "looker", "viewer"))).toBe(403);
    expect(await statusFor(await newToken(dev, "local", "admin", "default"))).toBe(403);
    expect(await statusFor(await newToken(dev, "global", "admin"))).toBe(200);
  });

  test("is restored after its journal is lost, and then while it runs, with its matches playing on", async () => {
    const folder = temporaryFolder();
    const file = path.join(folder, "dev.backup");
    const client = createClient(await dev.connect(), { timeoutMs: 90_000 });
    await dev.apply(games(3));
    await dev.untilReady("arena", 3);
    const before = await startMatch(client, "before");
    expect((await dev.cli(["backup", file])).stdout).toMatch(/^Saved \d+ records \(1 fleet, 3 servers\)/);
    expect([readdirSync(folder), statSync(file).mode & 0o777]).toEqual([["dev.backup"], 0o600]);
    const after = await startMatch(client, "after");
    const [free] = await names("Ready");

    await dev.kill();
    rmSync(path.join(dev.dir, "nats"), { recursive: true });
    expect(await runStadion(["restore", file, "--data", dev.dir])).toMatchObject({ code: 0 });
    // These are waiting when the first shard is loaded.
    const rivals = ["one", "two"].map((requestId) => client.allocate({ fleet: "arena", requestId, waitSeconds: 30 }));
    await dev.start();
    expect(await Promise.race(rivals)).toMatchObject({ gameServerName: free });
    expect(await client.allocate({ fleet: "arena", requestId: "before" })).toMatchObject({
      gameServerName: before.name,
    });
    const all = [before.name, after.name, free].sort();
    expect(await names("Allocated")).toEqual(all);

    await dev.apply({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "later" } });
    const later = async () => (await dev.api("GET", "/api/v1/namespaces/default/configmaps/later")).status;
    expect(await dev.cli(["restore", file])).toMatchObject({ code: 1, stderr: expect.stringContaining("--replace") });
    expect(await later()).toBe(200);
    expect(await dev.cli(["restore", file, "--replace"])).toMatchObject({ code: 0 });
    await until(async () => (await later()) === 404, "the restored journal is served");
    await until(async () => (await names("Allocated")).join() === all.join(), "the matches are adopted");
    await Promise.all([before.expectPlaying(), after.expectPlaying()]);
    await client.close();
    await Promise.allSettled(rivals);
  });

  test("a dry run lists what would change, and a restore keeps counts and revocations", async () => {
    const file = path.join(temporaryFolder(), "dev.backup");
    const { succeeds } = commandsOf(dev);
    const create = (name: string) => newToken(dev, name, "admin");
    const statusFor = async (token: string) => (await dev.api("GET", "/api/v1/namespaces", { token })).status;
    const duels = (image: string) =>
      fleetManifest("duel", 2, {
        container: { command: EXAMPLE_GAME, image },
        server: { counters: { seats: { capacity: 8 } } },
      });
    const [leaked, sound] = [await create("leaked"), await create("sound")];
    await dev.apply(duels("game:1"));
    await dev.untilReady("duel", 2);
    await succeeds(`backup ${file}`);

    await succeeds("credential revoke leaked");
    const later = await create("later");
    await dev.apply(duels("game:2"));
    await succeeds("rollout status fleet duel");
    await dev.apply({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "newer" } });
    const { gameServerName, ports } = await dev.allocate("duel", {
      counters: { seats: { action: "Increment", amount: 8 } },
    });
    await until(async () => (await gameStatus(ports[0].port)).state === "Allocated", "the game knows of its match");
    const newer = async () => (await dev.api("GET", "/api/v1/namespaces/default/configmaps/newer")).status;

    const plan = await succeeds(`restore ${file} --dry-run`);
    for (const line of ["lost: ConfigMap default/newer.", "set back: Fleet default/duel.", "stay revoked: leaked."])
      expect(plan).toContain(line);
    expect(await newer()).toBe(200);

    await succeeds(`restore ${file} --replace`);
    await until(async () => (await newer().catch(() => 0)) === 404, "the restored journal is served");
    expect(await Promise.all([leaked, sound, later].map(statusFor))).toEqual([401, 200, 200]);
    const servers = async () =>
      (await dev.servers({ fleet: "duel" }))
        .map(({ status }) => status!.state)
        .sort()
        .join();
    await until(async () => (await servers()) === "Allocated,Ready", "the match is adopted beside a free server");
    expect(await dev.servers({ fleet: "duel", state: "Allocated" })).toMatchObject([
      { metadata: { name: gameServerName }, status: { counters: { seats: { count: 8 } } } },
    ]);
  });

  test("a damaged file is refused by name, and neither it nor the journal is touched", async () => {
    const file = path.join(temporaryFolder(), "cut.backup");
    await dev.cli(["backup", file]);
    const cut = readFileSync(file).subarray(0, -1);
    writeFileSync(file, cut);
    await dev.apply({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "kept" } });
    const { code, stderr } = await dev.cli(["restore", file, "--replace"]);
    expect([code, stderr]).toEqual([1, expect.stringContaining(`${file} is truncated`)]);
    expect(readFileSync(file)).toEqual(cut);
    expect((await dev.api("GET", "/api/v1/namespaces/default/configmaps/kept")).status).toBe(200);
  });
});

test(
  "a production cluster that lost every NATS disk adopts its matches before it allocates",
  { timeout: 300_000 },
  async () => {
    const [cluster, ports] = [await startCluster(), await reservePortRange(20)];
    onTestFinished(async () => {
      await agent?.stop("SIGKILL");
      await endGames(path.join(cluster.dir, "rack"));
      await cluster.stop();
      ports.release();
    });
    onTestFailed(() => console.error(cluster.log()));
    let agent: Awaited<ReturnType<typeof cluster.startAgent>> | undefined = undefined;
    const server = await cluster.startServer("server");
    const join = await cluster.stadion("credential", "create", "hosts", "--role", "join");
    const token = await cluster.stadion("credential", "create", "matchmaker", "--role", "allocator");
    const flags = ["--port-range", `${ports.from}-${ports.to}`, "--game-user", userInfo().username];
    agent = await cluster.startAgent("rack", "--join", join, ...flags);
    let client = createClient(await cluster.connect({ token }), { timeoutMs: 120_000 });
    await cluster.apply(games(2));
    const known = (await cluster.untilReady("arena", 2)).map(({ metadata }) => metadata.name);
    const file = path.join(cluster.dir, "nightly.backup");
    await cluster.stadion("backup", file);

    // The backup has both of these as Ready, and has never heard of the third.
    const matches = [await startMatch(client, "first"), await startMatch(client, "second")];
    await cluster.apply(games(3));
    matches.push(await startMatch(client, "third"));
    expect(
      matches
        .map(({ name }) => name)
        .slice(0, 2)
        .sort(),
    ).toEqual(known);

    await Promise.all(cluster.nodes.map((node) => node.stop("SIGKILL")));
    rmSync(path.join(cluster.dir, "store"), { recursive: true });
    await cluster.restartNodes();
    const { nodes } = cluster;
    await until(() => server.output().includes("NATS has lost the journal"), "the server says what to do");
    // The host is the last to come back, so the request finds two servers whose records say Ready.
    agent.child.kill("SIGSTOP");
    expect(await cluster.stadion("restore", file)).toContain("off until an admin confirms them: hosts, matchmaker.");
    await until(() => server.output().includes("serving the new journal"), "the server takes it up");
    const refused = await until(() => cluster.api("GET", "/api/v1/namespaces", { token }).catch(() => {}), "an answer");
    expect([refused.status, refused.body.message]).toEqual([401, expect.stringContaining("credential confirm")]);
    await expect(cluster.connect({ token })).rejects.toThrow("Authorization Violation");
    await cluster.stadion("credential", "confirm", "matchmaker");
    expect(await cluster.stadion("credential", "list")).toMatch(/^hosts .*unconfirmed[^]*^matchmaker .*never/m);
    const { items } = JSON.parse(await cluster.stadion("credential", "confirm", "--all", "-o", "json"));
    expect(items.map(({ metadata, spec }: any) => [metadata.name, spec.unconfirmed])).toEqual([["hosts", undefined]]);
    client = createClient(await cluster.connect({ token }), { timeoutMs: 120_000 });
    expect(await client.allocate({ fleet: "arena", waitSeconds: 1 })).toMatchObject({ state: "UnAllocated" });
    const waiting = startMatch(client, "fourth");
    await cluster.apply(games(4));
    agent.child.kill("SIGCONT");

    const { name } = await waiting;
    expect(matches.map((match) => match.name)).not.toContain(name);
    // What a server that starts now reads from NATS' disks is whole too.
    await Promise.all([server, ...nodes].map((each) => each.stop("SIGKILL")));
    const apiPort = ["--api-port", String(server.ports.api)];
    await Promise.all([...nodes.map((_, index) => cluster.startNode(index)), cluster.startServer("next", ...apiPort)]);
    const allocated = (await cluster.servers({ state: "Allocated" })).map(({ metadata }) => metadata.name);
    expect(allocated.sort()).toEqual([...matches.map((match) => match.name), name].sort());
    await Promise.all(matches.map((match) => match.expectPlaying()));
  },
);
