import { setTimeout as sleep } from "node:timers/promises";
import type { NatsConnection } from "nats";
import { messageOf } from "../../protocol/errors.js";
import { ensureHistory, KEEP_DAYS, type HistorySettings } from "../lib/history/index.js";
import type { JournalInfo, NatsHealth } from "../lib/journal/index.js";
import type { Logger } from "../lib/log/index.js";
import type { RetentionOptions } from "./settings.js";

const GIB = 2 ** 30;
/** Writes are refused once JetStream has used half of its limit, so the journal keeps the larger part of that. */
const SHARE_OF_STORE = 0.15;
/** What JetStream takes by default. */
const SHARE_OF_DISK = 0.75;
const SIZE = { min: 2 ** 20, max: 8 * GIB, ifStoreIsUnknown: GIB };
const CHECK_EVERY_MS = 5000;
const RETRY_MS = 500;
const QUIET_FAILURES = 10;

export interface HistoryParts {
  nats: NatsConnection;
  journal: JournalInfo;
  health: NatsHealth;
  settings: RetentionOptions;
  log: Logger;
}

type Size = Pick<HistorySettings, "bytes" | "tolerated">;

/** A node works its limit out anew at each start. If that has halved, the history gives way to the journal. */
async function defaultSize({ nats, health, journal }: HistoryParts): Promise<Size> {
  const { limits } = await (await nats.jetstreamManager({ checkAPI: false })).getAccountInfo();
  const [nodes, replicas] = [health.nodes(), journal.stream.config.num_replicas];
  const stores = nodes.flatMap(({ store }) => store?.limitBytes ?? []);
  const limit = Math.min(...stores, limits.max_storage > 0 ? limits.max_storage / replicas : Infinity);
  if (limit === Infinity) return { bytes: SIZE.ifStoreIsUnknown };
  // A limit that was set by hand, as `dev`'s is, may be far more than the disk holds.
  const disks = nodes.flatMap(({ disk, store }) =>
    disk ? SHARE_OF_DISK * (disk.freeBytes + (store?.usedBytes ?? 0)) : [],
  );
  const shareOf = (room: number): number => Math.max(SIZE.min, SHARE_OF_STORE * room);
  const bytes = Math.min(SIZE.max, shareOf(Math.min(limit, ...disks)));
  // It grows only once every node has said how much it may store.
  return { bytes, tolerated: [stores.length < replicas ? 0 : bytes / 2, 2 * shareOf(limit)] };
}

/** Gives the history's streams this server's settings, and makes them again if they are lost. Nothing waits for it. */
export async function keepHistory(parts: HistoryParts, signal: AbortSignal): Promise<void> {
  const { nats, journal, settings, log } = parts;
  const { keepDays = KEEP_DAYS.matches, keepAuditDays = KEEP_DAYS.audit, historySize: bytes } = settings;
  const given = { replicas: journal.stream.config.num_replicas, keepDays: { matches: keepDays, audit: keepAuditDays } };
  // Only once, or servers whose flags differ would undo each other's for ever.
  let updates = true;
  let failures = 0;
  while (!signal.aborted && !nats.isClosed()) {
    try {
      const size: Size = bytes ? { bytes, tolerated: updates ? "none" : undefined } : await defaultSize(parts);
      await ensureHistory(nats, { ...given, ...size }, updates);
      [updates, failures] = [false, 0];
    } catch (error) {
      if (++failures === QUIET_FAILURES && !signal.aborted) {
        const remedy = "if a NATS node lacks storage, make room on its disk and restart it, or lower --history-size";
        log.warn(`cannot set up the history's streams (${messageOf(error)}): see NATS' log; ${remedy}`);
      }
    }
    const isUrgent = failures > 0 && failures < QUIET_FAILURES;
    await sleep(isUrgent ? RETRY_MS : CHECK_EVERY_MS, undefined, { ref: false });
  }
}
