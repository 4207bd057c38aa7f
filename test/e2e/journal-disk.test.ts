import { randomBytes } from "node:crypto";
import { rmSync, writeFileSync } from "node:fs";
import path from "node:path";
import { describe, expect, onTestFailed, onTestFinished, test } from "vitest";
import { STREAM, streamsOf } from "../../services/lib/journal/index.js";
import { fleetManifest, type apiClient } from "../support/api.js";
import { startCluster } from "../support/cluster.js";
import { startDev } from "../support/dev.js";
import { temporaryFolder } from "../support/folder.js";
import { connectAsServer } from "../support/history.js";
import { CAN_MOUNT, smallDisk } from "../support/small-disk.js";
import { until } from "../support/wait.js";

type Client = ReturnType<typeof apiClient>;

const CONFIG_MAPS = "/api/v1/namespaces/default/configmaps";
const create = ({ api }: Client, name: string, bytes = 10) =>
  api("POST", CONFIG_MAPS, {
    body: {
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { name },
      data: { text: randomBytes(bytes / 2).toString("hex") },
    },
  });
const namesIn = async ({ api }: Client): Promise<string[]> =>
  (await api("GET", CONFIG_MAPS)).body.items.map(({ metadata }: any) => metadata.name).sort();
const untilWritable = (client: Client, name: string) =>
  until(async () => (await create(client, name)).status === 201, "there is room again", { everyMs: 250 });

/** Writes until that is refused, and gives the names of what was stored. */
async function fillJournal(client: Client): Promise<string[]> {
  for (const stored: string[] = []; ; stored.push(`big-${stored.length}`)) {
    const { status, body } = await create(client, `big-${stored.length}`, 90_000);
    if (status === 201) continue;
    expect([status, body.message]).toEqual([503, expect.stringMatching(/NATS node nats-\d.* refused: make room/)]);
    return stored.sort();
  }
}

/**
 * The last bytes go once the server has stopped writing and purging. A write that was under way would find no room at
 * all, and a purge would make room again.
 */
async function fillDisks(client: Client, disks: ReturnType<typeof smallDisk>[]): Promise<void> {
  await until(async () => {
    for (const disk of disks) disk.leaveOnly(48 * 1024);
    return /^stadion_journal_disk_shortage 3$/m.test((await client.api("GET", "/metrics")).body);
  }, "the server sees that the disks are full");
  for (const disk of disks) disk.fill();
}

describe.skipIf(!CAN_MOUNT)("on small disks, which need root", () => {
  test("dev works on 20 MB, refuses with a reason when they fill, and heals", async () => {
    const disk = smallDisk(20);
    const other = path.join(disk.folder, "other");
    writeFileSync(other, Buffer.alloc(10 * 2 ** 20));
    const dev = await startDev({ dir: path.join(disk.folder, "dev"), runtime: "simulated" });
    onTestFinished(() => dev.stop());
    onTestFailed(() => console.error(dev.log()));
    await dev.apply(fleetManifest("arena", 3));
    const match = await dev.allocate("arena", { requestId: "first", waitSeconds: 30 });
    const streams = await streamsOf(await connectAsServer(dev));
    await until(() => streams.info("STADION_AUDIT").catch(() => undefined), "the history's last stream is made");
    const history = (await streams.list().next()).filter(({ config }) => config.name !== STREAM);
    expect(history.map(({ config }) => config.max_bytes > 0 && config.max_bytes < 2 ** 20)).toEqual(
      Array(4).fill(true),
    );

    const stored = await fillJournal(dev);
    expect(stored.length).toBeGreaterThan(40);
    expect(await namesIn(dev)).toEqual(stored);
    expect(await dev.allocate("arena", { waitSeconds: 30 })).toMatchObject({ state: "Allocated" });
    expect((await dev.cli(["why", "fleet", "arena"])).stdout).toMatch(/The disk of the NATS node nats-0 has only/);
    for (const name of stored) expect((await dev.api("DELETE", `${CONFIG_MAPS}/${name}`)).status).toBe(200);
    // NATS takes minutes to free what was deleted.
    rmSync(other);
    await untilWritable(dev, "after-deleting");

    await fillDisks(dev, [disk]);
    const refusal = expect.stringMatching(/takes no writes \(the disk of the NATS node nats-0 has only 0.0 MiB/);
    expect(await create(dev, "refused")).toMatchObject({ status: 503, body: { message: refusal } });
    expect(await dev.allocate("arena")).toMatchObject({ error: { code: "Busy", message: refusal } });
    expect(await namesIn(dev)).toEqual(["after-deleting"]);
    expect(await dev.cli(["backup", path.join(temporaryFolder(), "full.backup")])).toMatchObject({ code: 0 });
    await dev.kill("nats", "agent");
    await until(() => dev.log().includes("its disk is full"), "dev says why they do not run again");

    disk.makeRoom();
    await untilWritable(dev, "after-filler");
    expect(await dev.allocate("arena", { requestId: "first" })).toEqual(match);
    expect(await dev.allocate("arena", { waitSeconds: 30 })).toMatchObject({ state: "Allocated" });
    await dev.kill();
    await dev.start();
    expect(await namesIn(dev)).toEqual(["after-deleting", "after-filler"]);
  });

  test("three NATS nodes whose disks fill together keep the journal, and need no restart", async () => {
    const storeDir = temporaryFolder();
    const disks = [0, 1, 2].map((index) => smallDisk(40, undefined, path.join(storeDir, `nats-${index}`)));
    const cluster = await startCluster({ storeDir });
    onTestFinished(() => cluster.stop());
    onTestFailed(() => console.error(cluster.log()));
    const server = await cluster.startServer("server");

    const stored = await fillJournal(cluster);
    expect((await server.get("/metrics")).text).toMatch(/^stadion_journal_disk_shortage [12]$/m);
    for (const name of stored) expect((await cluster.api("DELETE", `${CONFIG_MAPS}/${name}`)).status).toBe(200);
    await untilWritable(cluster, "after-deleting");

    await fillDisks(cluster, disks);
    expect((await create(cluster, "refused")).body.message).toContain("the journal takes no writes");
    expect(await namesIn(cluster)).toEqual(["after-deleting"]);
    for (const disk of disks) disk.makeRoom();
    await untilWritable(cluster, "after-filler");
    expect(await namesIn(cluster)).toEqual(["after-deleting", "after-filler"]);
    expect(cluster.log()).not.toContain("JetStream Shutdown");
  });
});
