import type { NatsConnection } from "nats";
import { keyOf } from "../../../protocol/addresses.js";
import { StadionError } from "../../../protocol/errors.js";
import { changesOf, decodeBatch, shiftTimes, type Batch, type StoredRecord } from "../../../protocol/records/index.js";
import { subjects } from "../../../protocol/subjects.js";
import { natsJournal, readRange, requireEra, type JournalInfo } from "../journal/index.js";
import { packageVersion } from "../system/index.js";
import type { Backup } from "./file.js";

const ATTEMPTS_MAX = 3;

/** What has been read of one shard. */
class ShardReading {
  readonly records = new Map<string, StoredRecord>();
  last: Pick<Batch, "sequence" | "oldest"> | undefined;
  private unbrokenFrom = Infinity;
  private clockShift = 0;

  /** What the last batch still needs lies in batches that were read with none missing between them. */
  get isWhole(): boolean {
    return this.last !== undefined && this.unbrokenFrom <= this.last.oldest;
  }

  apply(batch: Batch): void {
    const { sequence, previous, oldest, clockShift = 0 } = batch;
    if (previous !== this.last?.sequence) {
      // Batches were purged before they were read, and they may have held removals.
      this.records.clear();
      this.unbrokenFrom = sequence;
    }
    this.last = { sequence, oldest };
    const step = clockShift - this.clockShift;
    if (step !== 0) for (const [key, record] of this.records) this.records.set(key, shiftTimes(record, step));
    this.clockShift = clockShift;
    for (const change of changesOf(batch, (patch) => this.records.get(keyOf(patch)))) {
      if (change.data === null) this.records.delete(keyOf(change));
      else this.records.set(keyOf(change), change);
    }
  }
}

/**
 * Reads the live records as of the journal's last sequence. Nothing leaves a shard before its batch is stored, so any
 * prefix of the journal is a state that a crash could have left. It writes nothing, and so works on a full disk.
 */
export async function takeBackup(nats: NatsConnection, journal: JournalInfo): Promise<Backup> {
  const { shardCount, era } = journal;
  const journals = natsJournal(nats, journal);
  for (let attempt = 1; ; attempt++) {
    const takenAt = Date.now();
    const { messages, last_seq: sequence } = (await requireEra(nats, era)).stream.state;
    const shards = Array.from({ length: shardCount }, () => new ShardReading());
    if (messages > 0) {
      await readRange(nats, { subject: subjects.journal, from: 1, to: sequence }, (message) => {
        if (message.subject === subjects.journalMarker) return;
        const batch = decodeBatch(message.data, message.sequence);
        shards[batch.shard]?.apply(batch);
      });
    }
    const broken: number[] = [];
    for (const [shard, reading] of shards.entries()) {
      // A shard that nobody has ever taken has no batch.
      if (!reading.isWhole && (reading.last || (await journals.last(shard)))) broken.push(shard);
    }
    await requireEra(nats, era);
    if (broken.length === 0) {
      const records = shards.flatMap((reading) => [...reading.records.values()]);
      return { release: packageVersion, takenAt, shardCount, era, sequence, records };
    }
    if (attempt === ATTEMPTS_MAX) {
      const what = `the journal lacks batches that shards ${broken.join(", ")} still need`;
      throw new StadionError("Unavailable", `${what}, so a backup would be incomplete: keep your earlier ones`);
    }
  }
}
