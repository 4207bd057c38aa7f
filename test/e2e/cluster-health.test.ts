import { readFileSync } from "node:fs";
import path from "node:path";
import { afterAll, beforeAll, beforeEach, expect, test, vi } from "vitest";
import { writeTlsFiles } from "../../services/lib/pki/index.js";
import { LOOPBACK, readJsonFile } from "../../services/lib/system/index.js";
import { fleetManifest } from "../support/api.js";
import { startCluster, type Cluster } from "../support/cluster.js";
import { runStadion, type RunningCommand } from "../support/command.js";
import { until } from "../support/wait.js";

const DAY_MS = 86_400_000;
const ARENA = "/apis/agones.dev/v1/namespaces/default/fleets/arena";
let cluster: Cluster;
let server: Awaited<ReturnType<Cluster["startServer"]>>;
let agent: RunningCommand;
let join: string;

beforeAll(async () => {
  cluster = await startCluster();
  server = await cluster.startServer("server");
  join = await cluster.stadion("credential", "create", "hosts", "--role", "join");
  agent = await cluster.startAgent("rack", "--join", join, "--runtime", "simulated");
  await cluster.apply(fleetManifest("arena", 1));
  await cluster.untilReady("arena", 1);
});
beforeEach(({ onTestFailed }) => onTestFailed(() => console.error(server.output(), agent.output())));
afterAll(() => cluster?.stop());

async function metric(series: string): Promise<number> {
  const lines = (await server.get("/metrics")).text.split("\n");
  return Number(lines.find((line) => line.startsWith(`${series} `))?.slice(series.length));
}

/** Issues the folder's certificate as if that had been done long ago. */
async function leaveDays(days: number, ...folders: string[]): Promise<void> {
  const { authority } = readJsonFile<any>(path.join(cluster.out, "cluster.json"));
  const now = vi.spyOn(Date, "now").mockReturnValue(Date.now() - (730 - days) * DAY_MS);
  for (const folder of folders)
    await writeTlsFiles(path.join(cluster.out, folder), authority, folder, [LOOPBACK, "localhost"]);
  now.mockRestore();
}

test("a backup's age counts from the journal's making, and then from the last one that was saved", async () => {
  const before = await until(async () => {
    const age = await metric("stadion_backup_age_seconds");
    return age >= 2 && Date.now() / 1000 - age;
  }, "the journal has some age");
  const savedAt = async () => Date.now() / 1000 - (await metric("stadion_backup_age_seconds"));
  await expect(cluster.stadion("backup", cluster.dir)).rejects.toThrow("cannot write");
  expect((await cluster.api("POST", "/stadion/v1/backup/saved?takenAt=1", { token: null })).status).toBe(401);
  const file = path.join(cluster.dir, "nightly.backup");
  await cluster.stadion("backup", file);
  const takenAt = Number(/"takenAt":(\d+)/.exec(readFileSync(file, "latin1"))![1]) / 1000;
  expect(takenAt).toBeGreaterThan(before);
  expect(await savedAt()).toBeGreaterThan(Math.max(before + 1, takenAt - 30));
});

test("a NATS node that is down shows in the metrics and in why, and the server stays ready", async () => {
  const current = () => metric('stadion_journal_replicas{type="current"}');
  await until(async () => (await current()) === 3, "every replica is up to date");
  await cluster.nodes[2]!.stop("SIGKILL");
  // If it was the leader, the other follower too counts as behind until the new leader has heard from it.
  const isMissed = async () => (await metric('stadion_nats_node_up{node="nats-2"}')) === 0 && (await current()) === 2;
  await until(isMissed, "it alone is missed");
  await until(async () => (await server.get("/readyz")).status === 200, "the server is ready");
  await cluster.untilCause(ARENA, "NatsNodeUnwell", /nats-2 is down/);
  for (const page of ["overview", "cluster"]) {
    const shown = await until(async () => (await cluster.api("GET", `/console/api/${page}`)).body.causes, "it answers");
    expect(shown).toContainEqual(expect.objectContaining({ code: "NatsNodeUnwell" }));
  }
  cluster.nodes[2] = await cluster.startNode(2);
  await cluster.untilCause(ARENA, "AllIsWell");
});

test("certificates are named before they expire and after, and renewing them lets everybody in again", async () => {
  await leaveDays(10, "server");
  const expiry = () => metric('stadion_certificate_expiry_timestamp_seconds{certificate="api",address=""}');
  await until(async () => (await expiry()) * 1000 < Date.now() + 11 * DAY_MS, "the metric shows it");
  const { causes } = JSON.parse(await cluster.stadion("why", "fleet", "arena", "-o", "json"));
  expect(causes).toMatchObject([{ code: "CertificateExpires" }]);
  expect((await server.get("/readyz")).status).toBe(200);

  await leaveDays(-1, "server");
  await until(async () => (await server.get("/readyz")).status === 503, "the server is not ready");
  expect((await server.get("/readyz")).text).toMatch(/certificate of the API expired .*init --renew/);
  const { stderr } = await runStadion(["get", "fleets", "--kubeconfig", cluster.kubeconfig]);
  expect(stderr).toMatch(/certificate of its API has expired.*init --renew/);

  await leaveDays(-1, "nats-0", "nats-1", "nats-2");
  for (const node of cluster.nodes) node.child.kill("SIGHUP");
  const named = /certificate of the NATS node at \S+ expired .*init --renew/;
  await until(() => named.test(agent.output()), "the agent says why it is locked out");
  await expect(cluster.startAgent("new", "--join", join, "--runtime", "simulated")).rejects.toThrow(named);

  await cluster.stadion("init", "--renew", "--out", cluster.out);
  for (const node of cluster.nodes) node.child.kill("SIGHUP");
  await cluster.untilCause(ARENA, "AllIsWell");
  expect((await server.get("/readyz")).status).toBe(200);
});
