import {
  DiscardPolicy,
  NatsError,
  RetentionPolicy,
  StorageType,
  type NatsConnection,
  type StreamAPI,
  type StreamInfo,
} from "nats";
import { StadionError } from "../../../protocol/errors.js";
import { FORMAT_VERSION } from "../../../protocol/records/index.js";
import { subjects } from "../../../protocol/subjects.js";

export const STREAM = "STADION";
export const STREAM_NOT_FOUND = 10059;
const NO_MESSAGE_FOUND = 10037;
const ANSWER_MS_MAX = 3000;
export const JOURNAL_GONE = "NATS has lost the journal";

export interface JournalSettings {
  /** Fixed when the journal is made. */
  shardCount: number;
  replicas: number;
  /** For a restore: above every sequence in the backup, so that versions keep rising. */
  firstSequence?: number;
  era?: number;
  isRestoring?: boolean;
}

export interface JournalInfo {
  shardCount: number;
  era: number;
  /** It lacks records until the restore that made it has finished, so nothing may be served from it. */
  isRestoring: boolean;
  /** A restore made it, and not a server that took the cluster for a new one. */
  isRestored: boolean;
  /** The newest that its batches may have. */
  format: number;
  /** When the latest backup of it that is known to be saved was taken. */
  backedUpAt?: number;
  stream: StreamInfo;
}

export function isMissingMessage(error: unknown): boolean {
  return error instanceof NatsError && error.api_error?.err_code === NO_MESSAGE_FOUND;
}

export async function streamsOf(nats: NatsConnection): Promise<StreamAPI> {
  return (await nats.jetstreamManager({ checkAPI: false, timeout: ANSWER_MS_MAX })).streams;
}

function infoOf(stream: StreamInfo): JournalInfo {
  const { shards, format, era, restoring, backedUpAt } = stream.config.metadata ?? {};
  if (shards === undefined) {
    throw new StadionError("Invalid", `the stream ${STREAM} was not made by Stadion: use another NATS account`);
  }
  if (Number(format) > FORMAT_VERSION) {
    throw new StadionError(
      "UnsupportedVersion",
      `the journal has format ${format}, and this release reads up to ${FORMAT_VERSION}: upgrade Stadion`,
    );
  }
  return {
    shardCount: Number(shards),
    era: Number(era),
    isRestoring: restoring === "true",
    isRestored: restoring === "false",
    format: Number(format),
    backedUpAt: Number(backedUpAt) || undefined,
    stream,
  };
}

/** The journal, whether or not it can be served. */
export async function inspectJournal(nats: NatsConnection): Promise<JournalInfo | undefined> {
  try {
    return infoOf(await (await streamsOf(nats)).info(STREAM));
  } catch (error) {
    if (error instanceof NatsError && error.api_error?.err_code === STREAM_NOT_FOUND) return undefined;
    throw error;
  }
}

/** Rejects while a restore is writing it, which a caller may wait out. */
export async function findJournal(nats: NatsConnection): Promise<JournalInfo | undefined> {
  const journal = await inspectJournal(nats);
  if (journal?.isRestoring) throw new Error("a restore has not finished: if it was cut short, run it again");
  return journal;
}

/** Rejects if the journal is no longer the one of that era: what a process remembers of it is then void. */
export async function requireEra(nats: NatsConnection, era: number): Promise<JournalInfo> {
  const journal = await inspectJournal(nats);
  if (journal?.era === era) return journal;
  const gone = `${JOURNAL_GONE}: run \`stadion restore\` with your latest backup`;
  throw new StadionError("Unavailable", journal ? "the journal has been replaced" : gone);
}

export async function createJournal(nats: NatsConnection, settings: JournalSettings): Promise<JournalInfo> {
  const { shardCount, replicas, firstSequence, era = Date.now(), isRestoring } = settings;
  const streams = await streamsOf(nats);
  const stream = await streams.add({
    name: STREAM,
    subjects: [subjects.journal],
    storage: StorageType.File,
    num_replicas: replicas,
    // No limit discards anything: only compaction knows what is still needed.
    retention: RetentionPolicy.Limits,
    discard: DiscardPolicy.New,
    metadata: {
      shards: String(shardCount),
      format: String(FORMAT_VERSION),
      era: String(era),
      ...(isRestoring && { restoring: "true" }),
    },
  });
  if (firstSequence === undefined) return infoOf(stream);
  // Not the stream's own `first_seq`: nats-server 2.10.27 empties a stream that has one when it restarts. A new stream
  // may not be empty: when two deletions come close together, NATS leaves the files of the second, and takes them up.
  await streams.purge(STREAM, { seq: Math.max(firstSequence, stream.state.last_seq + 1) });
  return requireEra(nats, era);
}

/** Makes the journal unless it exists. Rejects while JetStream has no leader, so a starting cluster retries. */
export async function ensureJournal(nats: NatsConnection, settings: JournalSettings): Promise<JournalInfo> {
  const existing = await findJournal(nats);
  if (existing) return existing;
  try {
    return await createJournal(nats, settings);
  } catch (error) {
    // Servers that start together race to make it.
    const made = await findJournal(nats);
    if (made) return made;
    throw error;
  }
}

async function setMetadata(nats: NatsConnection, era: number, changes: Record<string, string>): Promise<JournalInfo> {
  const { metadata } = (await requireEra(nats, era)).stream.config;
  return infoOf(await (await streamsOf(nats)).update(STREAM, { metadata: { ...metadata, ...changes } }));
}

/** The last step of a restore: from here on servers use the journal. */
export function openRestoredJournal(nats: NatsConnection, era: number): Promise<JournalInfo> {
  return setMetadata(nats, era, { restoring: "false" });
}

/** From here on an earlier release neither starts on the journal nor claims a shard of it. */
export function raiseFormat(nats: NatsConnection, era: number): Promise<JournalInfo> {
  return setMetadata(nats, era, { format: String(FORMAT_VERSION) });
}

export function noteBackup(nats: NatsConnection, era: number, takenAt: number): Promise<JournalInfo> {
  return setMetadata(nats, era, { backedUpAt: String(takenAt) });
}

/** Has another replica lead the journal. */
export async function changeLeader(nats: NatsConnection): Promise<void> {
  await nats.request(`$JS.API.STREAM.LEADER.STEPDOWN.${STREAM}`, undefined, { timeout: ANSWER_MS_MAX });
}

export async function deleteJournal(nats: NatsConnection): Promise<void> {
  await (await streamsOf(nats)).delete(STREAM);
}
