/** The folders that earlier releases left must open whole. docs/testing.md says how the fixtures were made. */
import { spawn } from "node:child_process";
import { readdirSync } from "node:fs";
import { userInfo } from "node:os";
import path from "node:path";
import { extract } from "tar";
import { describe, expect, onTestFinished, test } from "vitest";
import { EARLIER_MEMBER_SUBJECTS, FORMAT_VERSION } from "../../protocol/records/index.js";
import { endGames } from "../../services/host/agent/index.js";
import { inspectJournal } from "../../services/lib/journal/index.js";
import { NATS_USERS } from "../../services/lib/pki/index.js";
import {
  freePort,
  identify,
  isRunning,
  packageRoot,
  readJsonFile,
  writeJsonFile,
  type ProcessIdentity,
} from "../../services/lib/system/index.js";
import { RELEASED_FORMATS } from "../support/formats.js";
import type { apiClient } from "../support/api.js";
import { startCluster, type Cluster } from "../support/cluster.js";
import { runStadion } from "../support/command.js";
import { startDev } from "../support/dev.js";
import { temporaryFolder } from "../support/folder.js";
import { reservePortRange } from "../support/ports.js";
import { PUPPET } from "../support/puppet.js";
import { until } from "../support/wait.js";

type Opened = ReturnType<typeof apiClient> & { dir: string; kubeconfig: string };

const SERVERS = "/apis/agones.dev/v1/namespaces/default/gameservers";
const storedAnswer = (dir: string) => readJsonFile<any>(path.join(dir, "answer.json"));

/**
 * An archive holds no process. This starts one for each game that was running, and writes its pid and two free SDK
 * ports into the game's record. Gives them by the server's name.
 */
async function startStandIns(host: string): Promise<Map<string, { process: ProcessIdentity; sdk: string }>> {
  const standIns = new Map<string, { process: ProcessIdentity; sdk: string }>();
  for (const uid of readdirSync(path.join(host, "servers"))) {
    const at = (file: string) => path.join(host, "servers", uid, file);
    const env = { PATH: process.env.PATH, STADION_SERVER_DIR: path.join(host, "games", uid) };
    const child = spawn("sleep", ["600"], { detached: true, stdio: "ignore", env });
    onTestFinished(() => void child.kill("SIGKILL"));
    const pod = { grpcPort: await freePort(), httpPort: await freePort(), leaders: { game: identify(child.pid!)! } };
    writeJsonFile(at("state.json"), { ...readJsonFile<object>(at("state.json")), pod });
    const { name } = readJsonFile<any>(at("origin.json")).placement.server;
    standIns.set(name, { process: pod.leaders.game, sdk: `http://127.0.0.1:${pod.httpPort}` });
  }
  return standIns;
}

/** The match is still held, its request id gets the stored answer, and the paused release can be finished. */
async function expectWhole({ dir, kubeconfig, api, servers }: Opened): Promise<void> {
  const answer = storedAnswer(dir);
  const rollout = async (...args: string[]) => {
    const { stdout, stderr } = await runStadion(["rollout", ...args, "--kubeconfig", kubeconfig]);
    return stdout + stderr;
  };
  const allocate = (requestId: string) =>
    api("POST", "/gameserverallocation", {
      headers: { "idempotency-key": requestId, "stadion-wait-seconds": "30" },
      body: { gameServerSelectors: [{ matchLabels: { "agones.dev/fleet": "arena" } }] },
    });
  const match = {
    metadata: { name: answer.gameServerName, labels: { map: "harbour", "stadion.dev/revision": "1" } },
    status: { ports: answer.ports, nodeName: answer.nodeName, counters: { players: { count: 3, capacity: 8 } } },
  };

  expect(await rollout("status", "arena", "--until-paused")).toMatch(/Paused: BlueGreenPause\n$/);
  expect((await allocate("match-1")).body).toEqual(answer);
  expect(await servers({ state: "Allocated" })).toMatchObject([match]);

  expect(await rollout("promote", "arena")).toContain("promoted");
  expect(await rollout("status", "arena")).toContain("Healthy: revision 2");
  expect(await servers({ state: "Allocated" })).toMatchObject([match]);
  expect((await allocate("match-2")).body).toMatchObject({ metadata: { labels: { "stadion.dev/revision": "2" } } });
}

/** A server of the earlier release is, to this one, a listener for that release's heartbeats. */
async function startAfterEarlierServer(cluster: Cluster): Promise<void> {
  const { keys } = readJsonFile<any>(path.join(cluster.out, "cluster.json"));
  const earlier = await cluster.connect({ user: NATS_USERS.server, pass: keys.serverPassword, name: "old-0" });
  const listeners = EARLIER_MEMBER_SUBJECTS.map((subject) => earlier.subscribe(subject, { callback() {} }));
  const { format, stream } = (await inspectJournal(earlier))!;
  const server = await cluster.spawnServer("server");
  await expect
    .poll(() => server.get("/readyz"), { timeout: 60_000 })
    .toEqual({
      status: 503,
      text: expect.stringMatching(/earlier release \(old-0\).* writes nothing.* restart them/),
    });
  expect(await inspectJournal(earlier)).toMatchObject({ format, stream: { state: stream.state } });

  // Somebody who watches every subject is no server.
  const watcher = earlier.subscribe(">", { callback() {} });
  for (const listener of listeners) listener.unsubscribe();
  await until(() => server.output().includes("the server is ready"), "the server takes over");
  watcher.unsubscribe();
  expect(await inspectJournal(earlier)).toMatchObject({ format: FORMAT_VERSION });
}

describe.each(RELEASED_FORMATS)("format %i", (format) => {
  async function unpack(name: string): Promise<string> {
    const [cwd, file] = [temporaryFolder(), path.join(packageRoot, `test/fixtures/format-${format}/${name}.tar.gz`)];
    await extract({ file, cwd, preserveOwner: false });
    return cwd;
  }

  test("a dev folder keeps its match, its paused release and its answer", async () => {
    const dir = await unpack("dev");
    // The stored ports may be taken here. With none, dev picks free ones.
    const identity = path.join(dir, "dev.json");
    writeJsonFile(identity, { ...readJsonFile<object>(identity), ports: {} });
    const dev = await startDev({ dir, runtime: "simulated" });
    onTestFinished(() => dev.stop());
    await expectWhole(dev);
  });

  test("so do a host's folder and its cluster's, once the earlier servers are gone, and the match is adopted", async () => {
    const dir = await unpack("production");
    const [host, { gameServerName }] = [path.join(dir, "host"), storedAnswer(dir)];
    const game = (await startStandIns(host)).get(gameServerName)!;
    const [cluster, ports] = await Promise.all([startCluster({ nodes: 1, storedIn: dir }), reservePortRange()]);
    onTestFinished(async ({ task }) => {
      if (task.result?.state === "fail") console.error(cluster.log());
      await cluster.stop();
      ports.release();
    });
    await startAfterEarlierServer(cluster);
    // With no join token: the stored credential has to do.
    const agent = await cluster.startAgent(
      "host",
      ...["--nats", cluster.natsAddresses.join(), "--port-range", `${ports.from}-${ports.to}`],
      ...["--image", `game:*=${PUPPET.join(" ")}`, "--game-user", userInfo().username],
    );
    onTestFinished(() => agent.stop().then(() => endGames(host)));
    await expectWhole(cluster);

    expect(isRunning(game.process)).toBe(true);
    const seenByGame = await (await fetch(`${game.sdk}/gameserver`)).json();
    expect(seenByGame).toMatchObject({ object_meta: { name: gameServerName }, status: { state: "Allocated" } });
    expect((await runStadion(["logs", gameServerName, "--kubeconfig", cluster.kubeconfig])).stdout).toContain(
      "state: Allocated",
    );
    await cluster.api("DELETE", `${SERVERS}/${gameServerName}`);
    await until(() => !isRunning(game.process), "deleting the match has ended its process");
  });
});
