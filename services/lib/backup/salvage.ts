import type { NatsConnection } from "nats";
import { keyOf } from "../../../protocol/addresses.js";
import { changesOf, shiftTimes, type StoredRecord } from "../../../protocol/records/index.js";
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
    last: 0,
    unbrokenFrom: 0,
    readIn: new Map<string, number>(),
  }));
  let takenAt = journal.era;
  await readSurvivors(nats, journal, "all", (batch) => {
    const { sequence, previous, at, clockShift = 0 } = batch;
    const shard = shards[batch.shard] as (typeof shards)[number];
    const { records, readIn, shift } = shard;
    if (clockShift !== shift)
      for (const [key, record] of records) records.set(key, shiftTimes(record, clockShift - shift));
    if (previous !== shard.last) shard.unbrokenFrom = sequence;
    Object.assign(shard, { shift: clockShift, last: sequence });
    takenAt = Math.floor(at);
    // A patch may be of a row that is missing. Its server is then left for its host to report.
    const baseOf = (key: string): StoredRecord | undefined => {
      if ((readIn.get(key) ?? 0) < shard.unbrokenFrom) records.delete(key);
      return records.get(key);
    };
    for (const change of changesOf(batch, (patch) => baseOf(keyOf(patch)))) {
      if (change.data === null) records.delete(keyOf(change));
      else records.set(keyOf(change), change);
      readIn.set(keyOf(change), sequence);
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
