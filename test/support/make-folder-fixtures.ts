/**
 * Writes dev.tar.gz and production.tar.gz into a format's fixtures, by running the release that wrote that format:
 * `npx tsx test/support/make-folder-fixtures.ts BUILT_CHECKOUT test/fixtures/format-N`. It overwrites nothing.
 */
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir, userInfo } from "node:os";
import path from "node:path";
import { create } from "tar";
import { findNatsServer } from "../../services/lib/nats-server/index.js";
import { endProcess, freePort, identify, LOOPBACK, readJsonFile } from "../../services/lib/system/index.js";
import { apiClient, fleetManifest } from "./api.js";
import { spawnCommand, type RunningCommand } from "./command.js";
import { reservePortRange } from "./ports.js";
import { until } from "./wait.js";

const [checkout, fixtures] = process.argv.slice(2).map((folder) => path.resolve(folder));
/** A fixed name, because stored files mention it. */
const work = path.join(tmpdir(), "stadion-fixture");
const release = path.join(work, "release");
const CENTURY_DAYS = 36_500;
const REMEMBER = ["--remember-seconds", String(CENTURY_DAYS * 86_400)];
/** The only changes to the release. With them, no calendar date makes its authority invalid or its answer too old. */
const LONGER_LIFETIMES: [RegExp, string][] = [
  [/ AUTHORITY_DAYS = .*;/, ` AUTHORITY_DAYS = ${CENTURY_DAYS};`],
  [/notBefore: new Date\(.*?DAY_MS\)/, 'notBefore: new Date("2020-01-01")'],
  [/ RETENTION_SECONDS_MAX = .*;/, " RETENTION_SECONDS_MAX = Infinity;"],
];

function copyRelease(): void {
  for (const part of ["dist", "deploy", "protocol/proto", "package.json"])
    cpSync(path.join(checkout, part), path.join(release, part), { recursive: true });
  symlinkSync(path.join(checkout, "node_modules"), path.join(release, "node_modules"));
  const files = readdirSync(path.join(release, "dist"), { recursive: true, encoding: "utf8" })
    .filter((file) => file.endsWith(".js"))
    .map((file) => path.join(release, "dist", file));
  for (const [pattern, replacement] of LONGER_LIFETIMES) {
    const file = files.find((each) => pattern.test(readFileSync(each, "utf8")));
    if (!file) throw new Error(`nothing in the release matches ${pattern}`);
    writeFileSync(file, readFileSync(file, "utf8").replace(pattern, replacement));
  }
}

function spawnRelease(cwd: string, ...args: string[]): RunningCommand {
  const env = { PATH: "/usr/local/bin:/usr/bin:/bin", STADION_NATS_SERVER: natsServer };
  return spawnCommand(process.execPath, [path.join(release, "dist/services/cli/main.js"), ...args], { cwd, env });
}

async function runRelease(cwd: string, ...args: string[]): Promise<string> {
  const { code, stdout, stderr } = await spawnRelease(cwd, ...args).ended;
  if (code !== 0) throw new Error(`stadion ${args[0]} failed: ${stderr}`);
  return stdout;
}

async function whenReady(command: RunningCommand): Promise<RunningCommand> {
  await until(() => command.hasEnded() || command.output().includes(" is ready"), "it is ready");
  if (command.hasEnded()) throw new Error(command.output());
  return command;
}

async function kill(pids: number[]): Promise<void> {
  await Promise.all(pids.flatMap((pid) => identify(pid) ?? []).map((each) => endProcess(each, 0, "SIGKILL")));
}

/** Starts a match, pauses a release over it, and keeps the allocation's answer as answer.json. */
async function play(folder: string, kubeconfig: string): Promise<void> {
  const stadion = (...args: string[]) => runRelease(folder, ...args, "--kubeconfig", kubeconfig);
  const { api, apply, untilReady } = apiClient(kubeconfig);
  const arena = (image: string) =>
    fleetManifest("arena", 2, {
      container: { image },
      server: { counters: { players: { capacity: 8 } } },
      spec: { strategy: { type: "BlueGreen", blueGreen: { autoPromotionEnabled: false } } },
    });
  await apply(arena("game:1"));
  await untilReady("arena", 2);
  const { status, body } = await api("POST", "/gameserverallocation", {
    headers: { "idempotency-key": "match-1" },
    body: {
      gameServerSelectors: [{ matchLabels: { "agones.dev/fleet": "arena" } }],
      metadata: { labels: { map: "harbour" } },
      counters: { players: { action: "Increment", amount: 3 } },
    },
  });
  if (status !== 200) throw new Error(`the allocation failed: ${JSON.stringify(body)}`);
  writeFileSync(path.join(folder, "answer.json"), JSON.stringify(body));
  await apply(arena("game:2"));
  await stadion("rollout", "status", "arena", "--until-paused");
}

async function makeDev(folder: string): Promise<void> {
  const dev = spawnRelease(folder, "dev", "--data", ".", "--free-ports", "--runtime", "simulated", ...REMEMBER);
  const endpoints = await until(() => readJsonFile<any>(path.join(folder, "endpoints.json")), "dev is ready");
  await play(folder, path.join(folder, "kubeconfig"));
  // Ctrl-C would end the match.
  await kill(endpoints.processes.map(({ pid }: { pid: number }) => pid));
  await dev.ended;
}

async function makeProduction(folder: string): Promise<void> {
  const [nats, api, http, grpc] = await Promise.all(Array.from({ length: 4 }, async () => String(await freePort())));
  const [games, kubeconfig] = [await reservePortRange(), path.join(folder, "cluster/kubeconfig")];
  await runRelease(
    folder,
    ...["init", "--out", "cluster", "--nats", `${LOOPBACK}:${nats}`, "--api-port", api],
    ...["--shards", "2", "--store-dir", "../../store"],
  );
  const node = await whenReady(spawnCommand(natsServer, ["-c", "nats.conf"], { cwd: `${folder}/cluster/nats-0` }));
  const server = await whenReady(
    spawnRelease(
      folder,
      ...["server", "--config", "cluster/server", "--name", "server", "--listen", LOOPBACK, ...REMEMBER],
      ...["--api-port", api, "--http-port", http, "--grpc-port", grpc],
    ),
  );
  const join = await runRelease(folder, "credential", "create", "hosts", "--role", "join", "--kubeconfig", kubeconfig);
  const agent = await whenReady(
    spawnRelease(
      folder,
      ...["agent", "--data", "host", "--name", "host", "--join", join.trim(), "--public-address", LOOPBACK],
      ...["--port-range", `${games.from}-${games.to}`, "--game-user", userInfo().username],
      ...["--image", `game:*=node ${release}/deploy/example-game/server.js`],
    ),
  );
  await play(folder, kubeconfig);
  for (const command of [agent, server, node]) await command.stop();

  // The keeper goes first, so that it does not record the end of its games.
  const read = (...parts: string[]) => readJsonFile<any>(path.join(folder, "host", ...parts));
  const list = (name: string) => readdirSync(path.join(folder, "host", name));
  await kill(list("keepers").flatMap((file) => (file.endsWith(".json") ? read("keepers", file).process.pid : [])));
  await kill(list("servers").map((uid) => read("servers", uid, "state.json").pod.leaders.game.pid));
  games.release();
}

const { file: natsServer } = await findNatsServer(console.error);
mkdirSync(work);
copyRelease();
for (const [name, make] of Object.entries({ dev: makeDev, production: makeProduction })) {
  const [folder, file] = [path.join(work, name), path.join(fixtures, `${name}.tar.gz`)];
  if (existsSync(file)) continue;
  mkdirSync(folder);
  await make(folder);
  // An archive cannot hold the keeper's socket.
  const filter = (entry: string) => !entry.endsWith(".sock");
  create({ file, cwd: folder, filter, gzip: true, portable: true, sync: true }, readdirSync(folder));
}
rmSync(work, { recursive: true });
