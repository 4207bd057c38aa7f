import { cpSync, readdirSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import path from "node:path";
import { expect, onTestFailed, onTestFinished, test } from "vitest";
import { STREAM } from "../../services/lib/journal/index.js";
import { fleetManifest } from "../support/api.js";
import { startCluster } from "../support/cluster.js";
import { runStadion } from "../support/command.js";
import { startDev } from "../support/dev.js";
import { EXAMPLE_GAME, gameStatus } from "../support/example-game.js";
import { temporaryFolder } from "../support/folder.js";
import { newToken } from "../support/new-token.js";
import { until } from "../support/wait.js";

const CONFIG_MAPS = "/api/v1/namespaces/default/configmaps";
const configMap = (name: string) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name },
  data: { text: name.padEnd(2000) },
});

function lastBlockIn(folder: string): string {
  const files = readdirSync(folder, { recursive: true }) as string[];
  const blocks = files.filter((file) => file.includes(`/streams/${STREAM}/`) && file.endsWith(".blk"));
  return path.join(folder, blocks.sort().at(-1)!);
}

const cutEnd = (file: string) => truncateSync(file, Math.floor(statSync(file).size * 0.8));

function overwrite(file: string, text: string): void {
  const bytes = readFileSync(file);
  const at = bytes.indexOf(text);
  writeFileSync(file, bytes.fill("#", at, at + text.length));
}

test(
  "dev names each kind of damage once, leaves the match alone, and goes on with what is salvaged",
  { timeout: 300_000 },
  async () => {
    const dev = await startDev();
    onTestFinished(() => dev.stop());
    await dev.apply(fleetManifest("arena", 1, { container: { command: EXAMPLE_GAME } }));
    const { gameServerName, ports } = await dev.allocate("arena", { waitSeconds: 60 });
    await until(async () => (await gameStatus(ports[0].port)).state === "Allocated", "the game knows of its match");
    const { pid } = await gameStatus(ports[0].port);
    const token = await newToken(dev, "leaver", "viewer");
    for (let index = 0; index < 40; index++) await dev.apply(configMap(`map-${index}`));
    expect(await dev.cli(["credential", "revoke", "leaver"])).toMatchObject({ code: 0 });
    await dev.kill();
    const [store, whole] = [path.join(dev.dir, "nats"), temporaryFolder()];
    cpSync(store, whole, { recursive: true });

    const damages: [damage: () => void, words: RegExp][] = [
      [() => rmSync(store, { recursive: true }), /NATS has lost the journal/],
      [() => overwrite(lastBlockIn(store), "map-7   "), /the journal is damaged: shards? \d.* lost/],
      [() => cutEnd(lastBlockIn(store)), /the journal is damaged: shards? \d.* lost acknowledged writes/],
    ];
    for (const [damage, words] of damages) {
      rmSync(store, { recursive: true });
      cpSync(whole, store, { recursive: true });
      damage();
      const failure = await dev.start().catch((error: Error) => error.message);
      expect(failure).toMatch(words);
      expect(failure?.split(`stadion restore FILE --replace --data ${dev.dir}`)).toHaveLength(2);
    }

    const file = path.join(temporaryFolder(), "salvaged.backup");
    expect(await runStadion(["salvage", file, "--data", dev.dir])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(`\`stadion restore ${file} --replace --data ${dev.dir}\``),
    });
    expect((await runStadion(["salvage", file, "--data", dev.dir])).stderr).toContain("give a new file");
    expect(await runStadion(["restore", file, "--replace", "--data", dev.dir])).toMatchObject({ code: 0 });
    await dev.start();
    const { length } = (await dev.api("GET", CONFIG_MAPS)).body.items;
    expect((await dev.api("GET", CONFIG_MAPS, { token })).status, "its revocation was lost").toBe(401);
    expect([length > 20, length < 40]).toEqual([true, true]);
    expect(await dev.servers({ state: "Allocated" })).toMatchObject([{ metadata: { name: gameServerName } }]);
    expect(await gameStatus(ports[0].port)).toMatchObject({ pid, state: "Allocated" });
  },
);

test("servers stand by while the journal is short or gone, and serve again once it is back", async () => {
  const cluster = await startCluster({ nodes: 1 });
  onTestFinished(() => cluster.stop());
  onTestFailed(() => console.error(cluster.log()));
  const first = await cluster.startServer("first");
  for (let index = 0; index < 10; index++) await cluster.apply(configMap(`map-${index}`));
  const [store, whole] = [path.join(cluster.dir, "store"), temporaryFolder()];
  let [node] = cluster.nodes;
  async function withNatsStopped(change: () => void): Promise<void> {
    await node!.stop("SIGKILL");
    change();
    node = await cluster.startNode(0);
  }
  const untilSays = (server: typeof first, words: string) =>
    until(async () => (await server.get("/readyz")).text.includes(words), `/readyz says "${words}"`);

  // Some of these are for shards that have lost nothing. If one were stored, the whole journal would lack it.
  let writes: Promise<PromiseSettledResult<unknown>[]> | undefined;
  await withNatsStopped(() => {
    cpSync(store, whole, { recursive: true });
    cutEnd(lastBlockIn(store));
    writes = Promise.allSettled(Array.from({ length: 16 }, (_, index) => cluster.apply(configMap(`late-${index}`))));
  });
  await untilSays(first, "lost acknowledged writes");
  expect((await writes!).map(({ status }) => status)).toEqual(Array(16).fill("rejected"));
  expect(await cluster.api("GET", CONFIG_MAPS)).toMatchObject({
    status: 503,
    body: { message: expect.stringContaining("is damaged") },
  });
  expect((await first.get("/metrics")).text).toContain("stadion_server_standing_by 1");
  expect(first.output().split("the journal is damaged")).toHaveLength(2);

  // One remembers by its folder, and the other, on a new machine, hears from it.
  await first.stop("SIGKILL");
  await withNatsStopped(() => rmSync(store, { recursive: true }));
  const again = await cluster.spawnServer("first", "--api-port", String(first.ports.api));
  await untilSays(again, "NATS has lost the journal");
  await untilSays(await cluster.spawnServer("new", "--state-dir", temporaryFolder()), "NATS has lost the journal");

  await withNatsStopped(() => cpSync(whole, store, { recursive: true }));
  await until(async () => (await again.get("/readyz")).status === 200, "it serves again");
  expect((await cluster.api("GET", CONFIG_MAPS)).body.items).toHaveLength(10);
});

test(
  "one damaged replica of three is named, is never believed, and is mended as the server says",
  { timeout: 300_000 },
  async () => {
    const cluster = await startCluster();
    onTestFinished(() => cluster.stop());
    const first = await cluster.startServer("server");
    for (let index = 0; index < 20; index++) await cluster.apply(configMap(`map-${index}`));
    await first.stop();
    await Promise.all(cluster.nodes.map((node) => node.stop()));
    const store = path.join(cluster.dir, "store/nats-0");
    cutEnd(lastBlockIn(store));
    const [damaged] = await Promise.all([0, 1, 2].map((index) => cluster.startNode(index)));
    const server = await cluster.spawnServer("server", "--api-port", String(first.ports.api));
    onTestFailed(() => console.error(server.output()));

    const counts = new Set<number | undefined>();
    const count = async () => {
      const length = (await cluster.api("GET", CONFIG_MAPS)).body.items?.length;
      return counts.add(length) && length;
    };
    const named = /nats-0 has a damaged copy of the journal.* empty its store/;
    const isNamed = () => {
      count().catch(() => {});
      return named.test(server.output());
    };
    await until(isNamed, "the server names it", { everyMs: 1500 });
    await damaged!.stop();
    rmSync(store, { recursive: true });
    await cluster.startNode(0);
    const isMended = async () => (await count()) && (await server.get("/metrics")).text.includes('{type="current"} 3');
    await until(isMended, "the node has a whole copy again", { everyMs: 500 });
    expect([...counts].filter((each) => each !== undefined)).toEqual([20]);
  },
);
