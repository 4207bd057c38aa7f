import { writeFileSync } from "node:fs";
import path from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { BACKUP_PATH } from "../../services/lib/backup/index.js";
import { apiClient, fleetManifest } from "../support/api.js";
import { startCluster, type Cluster } from "../support/cluster.js";
import { until } from "../support/wait.js";

let cluster: Cluster;
const create = (name: string, role: string, ...args: string[]) =>
  cluster.stadion("credential", "create", name, "--role", role, ...args);

beforeAll(async () => {
  cluster = await startCluster({ nodes: 1, shards: 2 });
  await cluster.startServer("server");
  await cluster.startAgent("rack-1", "--runtime", "simulated", "--join", await create("hosts", "join"));
});
afterAll(() => cluster?.stop());

test("a deployer ships a release, and reaches no Secret, credential, host or other namespace", async () => {
  const file = path.join(cluster.dir, "deployer");
  writeFileSync(file, await create("ci", "deployer", "-n", "ci", "-o", "kubeconfig"));
  const deployer = (...args: string[]) => cluster.stadion(...args, "--kubeconfig", file);
  const { api, apply } = apiClient(file);
  const spec = { strategy: { type: "BlueGreen", blueGreen: { autoPromotionEnabled: false } } };
  const release = (value: string) =>
    fleetManifest("game", 1, { namespace: "ci", spec, container: { env: [{ name: "BUILD", value }] } });
  await apply({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "maps", namespace: "ci" }, data: {} });
  await apply(release("one"));
  await cluster.untilReady("game", 1, "ci");
  await apply(release("two"));
  const fleet = async () => (await api("GET", "/apis/agones.dev/v1/namespaces/ci/fleets/game")).body;
  await until(async () => (await fleet()).status.phase === "Paused", "the release waits");
  expect((await fleet()).spec.template.spec.template.spec.containers[0].env[0].value).toBe("two");
  const preview = JSON.parse(await deployer("allocate", "game", "--preview", "--wait", "30", "-o", "json"));
  await deployer("delete", "gameserver", preview.status.gameServerName);
  await deployer("rollout", "promote", "game");
  await deployer("rollout", "status", "game");

  for (const [method, where] of [
    ["GET", "/api/v1/namespaces/ci/secrets"],
    ["POST", "/api/v1/namespaces/ci/secrets"],
    ["GET", "/apis/stadion.dev/v1alpha1/credentials"],
    ["POST", "/apis/stadion.dev/v1alpha1/credentials"],
    ["PATCH", "/apis/stadion.dev/v1alpha1/hosts/rack-1"],
    ["DELETE", "/apis/agones.dev/v1/namespaces/ci/gameservers"],
    ["DELETE", "/api/v1/namespaces/ci"],
    ["GET", "/apis/agones.dev/v1/namespaces/eu/fleets"],
    ["GET", BACKUP_PATH],
  ] as const) {
    expect((await api(method, where)).status, `${method} ${where}`).toBe(403);
  }
});

test("deleting servers by label, or all of them, ends no match unless it is forced", async () => {
  const [servers, inLab] = ["/apis/agones.dev/v1/namespaces/lab/gameservers", ["-n", "lab"]];
  await cluster.apply(fleetManifest("arena", 3, { namespace: "lab" }));
  const all = await cluster.untilReady("arena", 3, "lab");
  const names = async (state: string) =>
    (await cluster.servers({ namespace: "lab", state })).map(({ metadata }) => metadata.name);
  const allocate = async () =>
    (await cluster.api("POST", "/gameserverallocation", { body: { namespace: "lab" } })).body.gameServerName;
  const match = await allocate();
  for (const selection of [["-l", "agones.dev/fleet=arena"], ["--all"]]) {
    await expect(cluster.stadion("delete", "gameservers", ...selection, ...inLab)).rejects.toThrow(
      /1 match in play, so nothing was deleted.*--force/,
    );
  }
  expect(await names("")).toEqual(all.map(({ metadata }) => metadata.name));
  // What stops a match that begins after the command has counted.
  const set = all[0]!.metadata.labels!["agones.dev/gameserverset"];
  for (const where of [`${servers}/${match}`, `/apis/agones.dev/v1/namespaces/lab/gameserversets/${set}`])
    expect((await cluster.api("DELETE", `${where}?matches=refuse`)).status).toBe(409);

  const draining = cluster.stadion("delete", "gameservers", "--all", "--drain", ...inLab);
  const survivors = async () => (await names("")).filter((name) => all.some(({ metadata }) => metadata.name === name));
  await until(async () => (await survivors()).length === 1, "the free servers have gone");
  expect(await names("Allocated")).toEqual([match]);
  await cluster.stadion("delete", "gameserver", match, ...inLab);
  await draining;

  await until(allocate, "another match has begun");
  await cluster.stadion("delete", "gameservers", "--all", "--force", ...inLab);
  expect(await names("Allocated")).toEqual([]);
});
