import { mkdirSync } from "node:fs";
import path from "node:path";
import type { NatsConnection } from "nats";
import { beforeEach, expect, onTestFinished, test } from "vitest";
import { FORMAT_VERSION } from "../../../../protocol/format.js";
import { shardAddress, shardOf } from "../../../../protocol/addresses.js";
import { decode, encode } from "../../../../protocol/codec.js";
import { encodeBatch, encodeChange, versionAt, type Change } from "../../../../protocol/records/index.js";
import { subjects } from "../../../../protocol/subjects.js";
import { restoreBackup, takeBackup, type Backup } from "../../../../services/lib/backup/index.js";
import { connectNats } from "../../../../services/lib/bus/index.js";
import * as journals from "../../../../services/lib/journal/index.js";
import { freePort } from "../../../../services/lib/system/index.js";
import { appendBatch } from "../../../support/journal.js";
import { startLocally, startNats, type TestNats } from "../../../support/nats.js";
import { configMapRecord } from "../../../support/records.js";
import { runSupervisor } from "../../../support/supervisor.js";
import { until } from "../../../support/wait.js";

const { deleteJournal, ensureJournal, inspectJournal, natsJournal, STREAM } = journals;
const SETTINGS = { shardCount: 1, replicas: 1 };
const NEW = { replicas: 1, replace: false };
let server: TestNats;
let nats: NatsConnection;

// A NATS for each test, since a stream that is made just after a deletion can hold the deleted one's messages.
beforeEach(async () => {
  server = await startNats();
  nats = await server.connect();
  return () => server.stop();
});

/** Writes the one shard as its owner would. */
async function openShard() {
  const info = await ensureJournal(nats, SETTINGS);
  const journal = natsJournal(nats, info);
  let previous = 0;
  async function append(changes: Change[], { oldest = 1, format = 1 } = {}): Promise<void> {
    const header = { format, shard: 0, previous, oldest, owner: "test", ownedSince: 1, at: 1 };
    const bytes = encodeBatch(
      header,
      changes.map((change) => encodeChange(change)),
    );
    previous = await appendBatch(journal, 0, bytes, previous);
  }
  return { info, journal, append };
}

const contents = ({ records }: Backup) =>
  Object.fromEntries(records.map(({ name, data }) => [name, (data as any).spec.data.text]));
const lastSequence = async () => (await (await nats.jetstreamManager()).streams.info(STREAM)).state.last_seq;

function sample(count: number, text = "text"): Backup {
  const records = Array.from({ length: count }, (_, index) => configMapRecord(`n${index}`, text, versionAt(50, index)));
  return { release: "", takenAt: Date.now(), shardCount: 4, era: Date.now() + 3_600_000, sequence: 50, records };
}

test("a backup holds the live records, also of a journal that has been purged", async () => {
  const { info, journal, append } = await openShard();
  expect((await takeBackup(nats, info)).records).toEqual([]);
  await append(["kept", "changed", "removed"].map((name) => configMapRecord(name, "first")));
  await append([configMapRecord("changed", "second"), { ...configMapRecord("removed", ""), data: null }]);
  await append([configMapRecord("kept", "first", versionAt(1, 0))], { oldest: 2 });
  await nats.request(subjects.journalMarker);
  const whole = await takeBackup(nats, info);
  expect([whole.sequence, contents(whole)]).toEqual([4, { kept: "first", changed: "second" }]);

  await journal.purge(0, 2);
  expect(contents(await takeBackup(nats, info))).toEqual(contents(whole));
  await journal.purge(0, 3);
  await expect(takeBackup(nats, info)).rejects.toThrow("lacks batches that shards 0 still need");
});

test("a restore keeps a drain and drops its deadline and retirement, which may have been taken back since", async () => {
  const spec = { drain: true, retire: true, drainDeadline: "2020-01-01T00:00:00Z" };
  const host: any = {
    ...configMapRecord("eu-7", ""),
    kind: "Host",
    namespace: "",
    state: "Ready",
    data: { meta: {}, spec, status: {} },
  };
  const restored = await takeBackup(nats, await restoreBackup(nats, { ...sample(0), records: [host] }, NEW));
  expect(restored.records.find(({ kind }) => kind === "Host")?.data).toEqual({
    meta: {},
    spec: { drain: true },
    status: {},
  });
});

test("a restore doubts every machine of a pool that may since have taken a match, and asks for none again", async () => {
  const machines = ["Requested", "Starting", "Emptying", "Returning"].map((stage) => ({ name: stage, stage }));
  const pool: any = {
    ...configMapRecord("eu", ""),
    kind: "HostPool",
    namespace: "",
    state: "Steady",
    data: { meta: {}, machines },
  };
  const restored = await takeBackup(nats, await restoreBackup(nats, { ...sample(0), records: [pool] }, NEW));
  const { data } = restored.records.find(({ kind }) => kind === "HostPool") as any;
  expect(data.machines.map(({ name, doubtedSince }: any) => [name, doubtedSince > 0])).toEqual([
    ["Starting", true],
    ["Emptying", true],
    ["Returning", false],
  ]);
});

test("a backup taken among writes is the state at its sequence", async () => {
  const { info, append } = await openShard();
  let isOver = false;
  const writing = (async () => {
    for (let turn = 1; !isOver; turn++) await append([configMapRecord(`n${turn % 2}`, String(turn))]);
  })();
  await until(async () => (await lastSequence()) > 50, "some are written");
  const backup = await takeBackup(nats, info).finally(() => (isOver = true));
  await writing;
  expect(new Set(Object.values(contents(backup)).map(Number))).toEqual(new Set([backup.sequence - 1, backup.sequence]));
});

test("a restore makes a later journal, which outlasts a restart of NATS, and which a supervisor loads whole", async () => {
  const backup = sample(40, "x".repeat(100_000));
  const info = await restoreBackup(nats, backup, NEW);
  expect(info).toMatchObject({ shardCount: 4, isRestoring: false });
  expect(info.era).toBeGreaterThan(backup.era);
  expect(info.stream.state.first_seq).toBeGreaterThan(backup.sequence);
  await server.restart();
  await until(() => inspectJournal(nats), "NATS is back");
  expect(contents(await takeBackup(nats, info))).toEqual(contents(backup));

  const { supervisor, ask } = runSupervisor(nats, info);
  await supervisor.ready;
  for (const shard of [0, 1, 2, 3]) {
    const { context } = await ask(shardAddress(shard), { type: "actor.inspect" });
    expect(context.records).toBe(backup.records.filter((record) => shardOf(record, 4) === shard).length);
  }
});

test("a journal gives way only when that is asked for, and its supervisor does not run the next", async () => {
  const { info, append } = await openShard();
  await append([configMapRecord("old", "text")]);
  await expect(restoreBackup(nats, sample(3), NEW)).rejects.toThrow("give --replace");
  expect(contents(await takeBackup(nats, info))).toEqual({ old: "text" });

  const { supervisor, errors, ask } = runSupervisor(nats, info);
  await supervisor.ready;
  const restored = await restoreBackup(nats, sample(3), { ...NEW, replace: true });
  const written = await lastSequence();
  const answer = ask(shardAddress(0), { type: "actor.inspect" }, 3000);
  await until(() => errors.some((line) => line.includes("the journal has been replaced")), "it notices");
  expect(await answer).toHaveProperty("error");
  expect(await lastSequence()).toBe(written);
  expect(contents(await takeBackup(nats, restored))).toEqual(contents(sample(3)));
});

test("a restore that is cut short is not served, and can be run again", async () => {
  const doomed = await server.connect();
  const cut = doomed.subscribe(subjects.journalShard(1), { callback: () => void doomed.close() });
  onTestFinished(() => cut.unsubscribe());
  await expect(restoreBackup(doomed, sample(20), { ...NEW, patienceMs: 0 })).rejects.toThrow("restore again");
  expect((await inspectJournal(nats))!.stream.state.messages).toBeGreaterThan(0);
  await expect(ensureJournal(nats, SETTINGS)).rejects.toThrow("a restore has not finished");

  await restoreBackup(nats, sample(20), NEW);
  expect(contents(await takeBackup(nats, await ensureJournal(nats, SETTINGS)))).toEqual(contents(sample(20)));
});

test("a restore keeps nothing of a deleted journal whose files NATS has left behind", async () => {
  const local = await startLocally(await freePort());
  nats = await connectNats({ servers: local.address });
  onTestFinished(() => nats.close().then(local.stop));
  const { append } = await openShard();
  for (const name of ["a", "b", "c"]) await append([configMapRecord(name, "deleted")]);
  // NATS moves a deleted stream's folder here, and overlooks that this fails while an earlier one is being removed.
  mkdirSync(path.join(local.folder, "jetstream/$G/streams", `.${STREAM}`, "msgs"), { recursive: true });
  await deleteJournal(nats);

  const backup = { ...sample(1), sequence: 1, takenAt: Date.now() + 3_600_000 };
  const restored = await restoreBackup(nats, backup, { ...NEW, patienceMs: 0 });
  expect(restored.stream.state.first_seq).toBe(4);
  expect(contents(await takeBackup(nats, restored))).toEqual(contents(backup));
});

test("a journal of a newer format is refused by name, and not even a restore replaces it", async () => {
  const { info, append } = await openShard();
  await append([configMapRecord("old", "text")]);
  const { streams } = await nats.jetstreamManager();
  await streams.update(STREAM, { metadata: { ...info.stream.config.metadata, format: String(FORMAT_VERSION + 1) } });
  const refusal = `the journal has format ${FORMAT_VERSION + 1}, and this release reads up to ${FORMAT_VERSION}: upgrade Stadion`;
  await expect(ensureJournal(nats, SETTINGS)).rejects.toThrow(refusal);
  await expect(restoreBackup(nats, sample(1), { ...NEW, replace: true })).rejects.toThrow(refusal);
  expect((await streams.info(STREAM)).state).toMatchObject({ messages: 1, last_seq: 1 });
});

test("a batch of a newer format is refused by name, and nothing is written after it", async () => {
  const { info, append } = await openShard();
  await append([configMapRecord("new", "text")], { format: FORMAT_VERSION + 1 });
  const refusal = `the journal holds format ${FORMAT_VERSION + 1}, and this release reads up to ${FORMAT_VERSION}: upgrade Stadion`;
  await expect(takeBackup(nats, info)).rejects.toThrow(refusal);
  const { supervisor, errors } = runSupervisor(nats, info);
  await until(() => errors.some((line) => line.includes(refusal)), "the supervisor says why");
  expect([supervisor.isReady(), await lastSequence()]).toEqual([false, 1]);
});

test("a message of a newer version is refused by name, and changes nothing", async () => {
  const { info } = await openShard();
  await runSupervisor(nats, info).supervisor.ready;
  const to = { kind: "ConfigMap", namespace: "default", name: "new" } as const;
  const message = { type: "api.create", writeId: "write", uid: "uid", meta: {}, spec: { data: { text: "text" } } };
  const send = async (v: number) =>
    decode(
      (await nats.request(subjects.actor(to, 1), encode({ v, to, from: "test", message }), { timeout: 60_000 })).data,
    );
  expect(await send(2)).toMatchObject({
    error: { code: "UnsupportedVersion", message: expect.stringContaining("has version 2") },
  });
  expect(contents(await takeBackup(nats, info))).toEqual({});
  await send(1);
  expect(contents(await takeBackup(nats, info))).toEqual({ new: "text" });
});
