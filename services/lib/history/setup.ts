import { randomBytes } from "node:crypto";
import { DiscardPolicy, StorageType, type NatsConnection, type StreamConfig } from "nats";
import { HISTORY_LOGS, type HistoryLog } from "../../../protocol/records/index.js";
import { streamsOf } from "../journal/index.js";
import { HistoryStream } from "./stream.js";

const DAY_NS = 86_400e9;
/** Of the history's whole size. */
const SHARES = { matches: { log: 0.6, index: 0.2 }, audit: { log: 0.15, index: 0.05 } };

export interface HistorySettings {
  replicas: number;
  keepDays: Record<HistoryLog, number>;
  /** Of all its streams together, on each node. */
  bytes: number;
  /** A history that exists keeps its size if that is in this range. By default it always does. */
  tolerated?: [least: number, most: number] | "none";
}

interface Part {
  log: HistoryLog;
  part: "log" | "index";
  existing?: StreamConfig;
}

function limitsOf({ log }: Part, { replicas, keepDays }: HistorySettings): Partial<StreamConfig> {
  return {
    num_replicas: replicas,
    // An index's message is younger than all that it points to, so one age suits both.
    max_age: keepDays[log] * DAY_NS,
    // NATS wants it no longer than the age. Nothing relies on it.
    duplicate_window: 1e9,
  };
}

async function create(nats: NatsConnection, { log, part }: Part, limits: Partial<StreamConfig>): Promise<void> {
  const [stream, streams] = [new HistoryStream(nats, log, part), await streamsOf(nats)];
  try {
    await streams.add({
      name: stream.name,
      subjects: [`${stream.prefix}.>`],
      storage: StorageType.File,
      // A full log forgets its oldest entries. An index must not forget, so its keeper shortens the log in time.
      ...(part === "log" ? { discard: DiscardPolicy.Old } : { discard: DiscardPolicy.New, max_msgs_per_subject: 1 }),
      // It tells a log from an earlier one of the same name, whose cursors and index mean nothing here.
      metadata: { id: randomBytes(4).toString("hex") },
      ...limits,
    });
  } catch (error) {
    // Servers that start together race to make it.
    if (await stream.info()) return;
    throw error;
  }
  // The index of a log that was lost would take the room of the new one's.
  if (part === "log") await streams.purge(new HistoryStream(nats, log, "index").name);
}

/** Makes the streams that are missing. With `updates`, those that exist take the given ages and replicas. */
export async function ensureHistory(nats: NatsConnection, settings: HistorySettings, updates = true): Promise<void> {
  const parts: Part[] = await Promise.all(
    (["index", "log"] as const).flatMap((part) =>
      HISTORY_LOGS.map(async (log) => ({
        log,
        part,
        existing: (await new HistoryStream(nats, log, part).info())?.config,
      })),
    ),
  );
  const sizes = parts.flatMap(({ log, part, existing }) => (existing ? existing.max_bytes / SHARES[log][part] : []));
  const { tolerated = [0, Infinity] } = settings;
  const resizes =
    tolerated === "none" ||
    (sizes.length === parts.length && sizes.some((size) => size < tolerated[0] || size > tolerated[1]));
  // A node that starts short of disk leaves a stream's files unopened. Making that stream smaller would cut them.
  const bytes = resizes ? settings.bytes : (sizes[0] ?? settings.bytes);

  for (const each of parts) {
    const { log, part, existing } = each;
    const size = { max_bytes: Math.floor(bytes * SHARES[log][part]) };
    if (!existing) await create(nats, each, { ...limitsOf(each, settings), ...size });
    else {
      const wanted = { ...(updates && limitsOf(each, settings)), ...(resizes && size) };
      const differs = Object.entries(wanted).some(([name, value]) => existing[name as keyof StreamConfig] !== value);
      if (differs) await (await streamsOf(nats)).update(existing.name, wanted);
    }
  }
}
