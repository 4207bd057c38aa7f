/** What earlier releases stored must still open. The fixtures are never made again: a failure here asks for a migration. */
import { readFileSync } from "node:fs";
import path from "node:path";
import type { NatsConnection } from "nats";
import { beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { keyOf, shardOf, type RecordKind } from "../../protocol/addresses.js";
import { decodeBatch } from "../../protocol/records/index.js";
import { subjects } from "../../protocol/subjects.js";
import { SimulatedRuntime, startAgentCore } from "../../services/host/agent/index.js";
import { decodeBackup, restoreBackup, takeBackup } from "../../services/lib/backup/index.js";
import { natsBus, systemClock } from "../../services/lib/bus/index.js";
import { createClient } from "../../services/client/index.js";
import { ensureJournal, type JournalInfo } from "../../services/lib/journal/index.js";
import { silentLogger } from "../../services/lib/log/index.js";
import { packageRoot } from "../../services/lib/system/index.js";
import { RELEASED_FORMATS } from "../support/formats.js";
import { startNats } from "../support/nats.js";
import { runSupervisor } from "../support/supervisor.js";

/** A new kind of record does not compile until it is named here. */
const FIRST_FORMAT: Record<RecordKind, number> = {
  ...{ Fleet: 1, Pool: 1, GameServerSet: 1, GameServer: 1, Host: 1, FleetAutoscaler: 1, AnalysisRun: 1 },
  ...{
    Namespace: 1,
    Secret: 1,
    ConfigMap: 1,
    AnalysisTemplate: 1,
    Credential: 1,
    Ticket: 1,
    Answer: 1,
    Waiter: 1,
    Route: 1,
    ConfigSnapshot: 2,
    MatchCounts: 2,
    HostPool: 2,
  },
};
let nats: NatsConnection;

beforeEach(async () => {
  const server = await startNats();
  nats = await server.connect();
  return () => server.stop();
});

describe.each(RELEASED_FORMATS)("format %i", (format) => {
  const read = (name: string) => readFileSync(path.join(packageRoot, `test/fixtures/format-${format}`, name));
  const backup = decodeBackup(read("cluster.backup"), "the fixture");
  /** A line is a batch's shard and its bytes; its number is the batch's sequence. */
  const batches = read("journal.txt")
    .toString()
    .trim()
    .split(/\r?\n/)
    .map((line) => ({ shard: Number(line.split(" ")[0]), bytes: Buffer.from(line.split(" ")[1]!, "base64") }));

  async function storeBatches(): Promise<JournalInfo> {
    const journal = await ensureJournal(nats, { shardCount: backup.shardCount, replicas: 1 });
    for (const { shard, bytes } of batches)
      await nats.request(subjects.journalShard(shard), bytes, { timeout: 60_000 });
    return journal;
  }

  test("the journal and the backup hold the same records, of every kind, each in the shard where it is sought", async () => {
    const kinds = Object.entries(FIRST_FORMAT).flatMap(([kind, first]) => (first <= format ? kind : []));
    expect(new Set(backup.records.map(({ kind }) => kind))).toEqual(new Set(kinds));
    for (const { shard, bytes } of batches) {
      for (const change of decodeBatch(bytes, 1).rows) expect(shardOf(change, backup.shardCount)).toBe(shard);
    }
    const byKey = ({ records }: typeof backup) => new Map(records.map((record) => [keyOf(record), record]));
    expect(byKey(await takeBackup(nats, await storeBatches()))).toEqual(byKey(backup));
  });

  test.each([
    ["journal", storeBatches],
    ["backup", () => restoreBackup(nats, backup, { replicas: 1, replace: false })],
  ])("a supervisor runs on the %s", async (_source, open) => {
    const journal = await open();
    const { supervisor, errors, ask } = runSupervisor(nats, journal);
    await supervisor.ready;
    for (const record of backup.records.filter(({ kind, state }) => state !== "" && kind !== "Ticket")) {
      const { kind, namespace, name, pool } = record;
      expect(await ask({ kind, namespace, name, pool }, { type: "actor.inspect" })).toHaveProperty("state");
    }
    const client = createClient(nats, { timeoutMs: 60_000 });
    const match = backup.records.find(({ state }) => state === "Allocated")!;
    expect(await client.allocate({ fleet: "arena", requestId: "match-1" })).toMatchObject({
      gameServerName: match.name,
      counters: { players: { count: 3, capacity: 8 } },
    });

    // The stored host comes back without its games, so the stored fleet has to make a new server.
    const agent = startAgentCore({
      ...{ name: "host-0", session: Date.now(), address: "127.0.0.1", portRanges: { default: [7000, 8000] } },
      ...{ bus: natsBus(nats, silentLogger), clock: systemClock, runtime: new SimulatedRuntime(systemClock) },
    });
    onTestFinished(() => agent.stop());
    const fresh = await client.allocate({ fleet: "arena", waitSeconds: 60 });
    expect(fresh).toMatchObject({ state: "Allocated", counters: { players: { count: 0, capacity: 8 } } });
    expect(backup.records.map(({ name }) => name)).not.toContain((fresh as any).gameServerName);
    // The stored match has a record too, though format 1 knew of none. With no history here, it waits in the journal.
    const { records } = await takeBackup(nats, journal);
    expect(records.find(({ kind }) => kind === "PendingMatch")?.data).toMatchObject({
      entry: {
        match: { status: { gameServerName: match.name, outcome: "HostLost", counters: { players: { count: 3 } } } },
      },
    });
    expect(errors).toEqual([]);
    await client.close();
  });
});
