import { DiscardPolicy, NatsError, RetentionPolicy, StorageType, type NatsConnection, type StreamInfo } from "nats";
import { StadionError } from "../../protocol/errors.js";
import { FORMAT_VERSION } from "../../protocol/records/index.js";
import { subjects } from "../../protocol/subjects.js";

export const STREAM = "STADION";
const STREAM_NOT_FOUND = 10059;

export interface JournalSettings {
  /** Fixed when the journal is made. */
  shardCount: number;
  replicas: number;
  /** For a restore: above every sequence in the backup, so that versions keep rising. */
  firstSequence?: number;
}

export interface JournalInfo {
  shardCount: number;
  era: number;
  stream: StreamInfo;
}

function infoOf(stream: StreamInfo): JournalInfo {
  const { shards, format, era } = stream.config.metadata ?? {};
  if (shards === undefined) {
    throw new StadionError("Invalid", `the stream ${STREAM} was not made by Stadion: use another NATS account`);
  }
  if (Number(format) > FORMAT_VERSION) {
    throw new StadionError(
      "UnsupportedVersion",
      `the journal has format ${format}, and this release reads up to ${FORMAT_VERSION}: upgrade Stadion`,
    );
  }
  return { shardCount: Number(shards), era: Number(era), stream };
}

export async function findJournal(nats: NatsConnection): Promise<JournalInfo | undefined> {
  const manager = await nats.jetstreamManager({ checkAPI: false });
  try {
    return infoOf(await manager.streams.info(STREAM));
  } catch (error) {
    if (error instanceof NatsError && error.api_error?.err_code === STREAM_NOT_FOUND) return undefined;
    throw error;
  }
}

/** Makes the journal unless it exists. Rejects while JetStream has no leader, so a starting cluster retries. */
export async function ensureJournal(nats: NatsConnection, settings: JournalSettings): Promise<JournalInfo> {
  const existing = await findJournal(nats);
  if (existing) return existing;
  const manager = await nats.jetstreamManager({ checkAPI: false });
  try {
    const stream = await manager.streams.add({
      name: STREAM,
      subjects: [subjects.journal],
      storage: StorageType.File,
      num_replicas: settings.replicas,
      // No limit discards anything: only compaction knows what is still needed.
      retention: RetentionPolicy.Limits,
      discard: DiscardPolicy.New,
      first_seq: settings.firstSequence,
      metadata: { shards: String(settings.shardCount), format: String(FORMAT_VERSION), era: String(Date.now()) },
    });
    return infoOf(stream);
  } catch (error) {
    // Servers that start together race to make it.
    const made = await findJournal(nats);
    if (made) return made;
    throw error;
  }
}
