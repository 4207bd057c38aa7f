import type { NatsConnection } from "nats";
import { keyOf } from "../../../protocol/addresses.js";
import { shiftTimes, type StoredRecord } from "../../../protocol/records/index.js";
import { readSurvivors } from "../journal/index.js";
import { packageVersion } from "../system/index.js";
import type { Backup } from "./file.js";
import { awaitJournal } from "./restore.js";

/**
 * A backup of whatever can still be read, which is empty if the journal is gone. Where batches are missing, a record
 * may be out of date or absent, and one that was deleted may be back. `shardCount` is for a journal that is gone.
 */
export async function salvageJournal(nats: NatsConnection, shardCount: number): Promise<Backup> {
  const journal = await awaitJournal(nats);
  if (!journal) return { release: packageVersion, takenAt: Date.now(), shardCount, era: 0, sequence: 0, records: [] };
  const shards = Array.from({ length: journal.shardCount }, () => ({
    records: new Map<string, StoredRecord>(),
    shift: 0,
  }));
  let takenAt = journal.era;
  await readSurvivors(nats, journal, "all", ({ shard, at, clockShift = 0, changes }) => {
    const { records, shift } = shards[shard] as (typeof shards)[number];
    if (clockShift !== shift)
      for (const [key, record] of records) records.set(key, shiftTimes(record, clockShift - shift));
    shards[shard] = { records, shift: clockShift };
    takenAt = Math.floor(at);
    for (const change of changes) {
      if (change.data === null) records.delete(keyOf(change));
      else records.set(keyOf(change), change);
    }
  });
  const records = new Map(shards.flatMap((shard) => [...shard.records]));
  // A server's template is in its set. Without one, it is left for its host to report.
  const lacksSet = (record: StoredRecord): boolean =>
    record.kind === "GameServer" &&
    record.data.set !== undefined &&
    !records.has(keyOf({ ...record, kind: "GameServerSet", name: record.data.set }));
  return {
    release: packageVersion,
    takenAt,
    shardCount: journal.shardCount,
    era: journal.era,
    sequence: journal.stream.state.last_seq,
    records: [...records.values()].filter((record) => !lacksSet(record)),
  };
}
