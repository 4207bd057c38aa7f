import { randomBytes } from "node:crypto";
import { DiscardPolicy, StorageType, type NatsConnection } from "nats";
import { HISTORY_LOGS, type HistoryLog } from "../../../protocol/records/index.js";
import { streamsOf } from "../journal/index.js";
import { HistoryStream } from "./stream.js";

export const KEEP_DAYS = { matches: 30, audit: 365 };
const DAY_NS = 86_400e9;
/** Of the history's whole size. */
const SHARES = { matches: { log: 0.6, index: 0.2 }, audit: { log: 0.15, index: 0.05 } };

export interface HistorySettings {
  replicas: number;
  keepDays: Record<HistoryLog, number>;
  /** Of all its streams together, on each node. */
  bytes: number;
  /** Whether streams that exist take that size too. */
  resizes?: boolean;
}

async function ensureStream(
  nats: NatsConnection,
  [log, part]: [HistoryLog, "log" | "index"],
  { replicas, keepDays, bytes, resizes }: HistorySettings,
  updates: boolean,
): Promise<void> {
  const [stream, streams] = [new HistoryStream(nats, log, part), await streamsOf(nats)];
  const existing = (await stream.info())?.config;
  // An index's message is younger than all that it points to, so one age suits both.
  const limits = {
    num_replicas: replicas,
    max_age: keepDays[log] * DAY_NS,
    // NATS wants it no longer than the age. Nothing relies on it.
    duplicate_window: 1e9,
    max_bytes: existing && !resizes ? existing.max_bytes : Math.floor(bytes * SHARES[log][part]),
  };
  if (existing) {
    const differs = Object.entries(limits).some(([name, value]) => existing[name as keyof typeof limits] !== value);
    if (updates && differs) await streams.update(stream.name, limits);
    return;
  }
  const config = {
    name: stream.name,
    subjects: [`${stream.prefix}.>`],
    storage: StorageType.File,
    // A full log forgets its oldest entries. An index must not forget, so its keeper shortens the log in time.
    ...(part === "log" ? { discard: DiscardPolicy.Old } : { discard: DiscardPolicy.New, max_msgs_per_subject: 1 }),
    // It tells a log from an earlier one of the same name, whose cursors and index mean nothing here.
    metadata: { id: randomBytes(4).toString("hex") },
    ...limits,
  };
  // The index of a log that was lost would take the room of the new one's.
  if (part === "log") await streams.purge(new HistoryStream(nats, log, "index").name);
  await streams.add(config).catch(async (error: unknown) => {
    // Servers that start together race to make it.
    if (!(await stream.info())) throw error;
  });
}

/** Makes the streams that are missing. With `updates`, those that exist take these settings. */
export async function ensureHistory(nats: NatsConnection, settings: HistorySettings, updates = true): Promise<void> {
  for (const part of ["index", "log"] as const)
    await Promise.all(HISTORY_LOGS.map((log) => ensureStream(nats, [log, part], settings, updates)));
}
