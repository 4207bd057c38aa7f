import { setTimeout as sleep } from "node:timers/promises";
import type { NatsConnection } from "nats";
import { messageOf } from "../../protocol/errors.js";
import { ensureHistory, KEEP_DAYS } from "../lib/history/index.js";
import type { JournalInfo, NatsHealth } from "../lib/journal/index.js";
import type { Logger } from "../lib/log/index.js";
import type { RetentionOptions } from "./settings.js";

const GIB = 2 ** 30;
/** Writes are refused once JetStream has used half of its limit, so the journal keeps the larger part of that. */
const SHARE_OF_STORE = 0.15;
const SIZE = { max: 8 * GIB, ifStoreIsUnknown: GIB };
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

async function defaultBytes({ nats, health, journal }: HistoryParts): Promise<number> {
  const { limits } = await (await nats.jetstreamManager({ checkAPI: false })).getAccountInfo();
  const ofAccount = limits.max_storage > 0 ? [limits.max_storage / journal.stream.config.num_replicas] : [];
  const stores = [...health.nodes().flatMap(({ store }) => store?.limitBytes ?? []), ...ofAccount];
  return stores.length > 0 ? Math.min(SIZE.max, SHARE_OF_STORE * Math.min(...stores)) : SIZE.ifStoreIsUnknown;
}

/** Gives the history's streams this server's settings, and makes them again if they are lost. Nothing waits for it. */
export async function keepHistory(parts: HistoryParts, signal: AbortSignal): Promise<void> {
  const { nats, journal, settings, log } = parts;
  const { keepDays = KEEP_DAYS.matches, keepAuditDays = KEEP_DAYS.audit, historySize } = settings;
  const given = {
    replicas: journal.stream.config.num_replicas,
    keepDays: { matches: keepDays, audit: keepAuditDays },
    resizes: historySize !== undefined,
  };
  // Only once, or servers whose flags differ would undo each other's for ever.
  let updates = true;
  let failures = 0;
  while (!signal.aborted && !nats.isClosed()) {
    try {
      await ensureHistory(nats, { ...given, bytes: historySize ?? (await defaultBytes(parts)) }, updates);
      [updates, failures] = [false, 0];
    } catch (error) {
      if (++failures === QUIET_FAILURES && !signal.aborted) {
        const remedy = "check NATS' health, and give a smaller --history-size if NATS lacks storage";
        log.warn(`cannot set up the history's streams (${messageOf(error)}): ${remedy}`);
      }
    }
    const isUrgent = failures > 0 && failures < QUIET_FAILURES;
    await sleep(isUrgent ? RETRY_MS : CHECK_EVERY_MS, undefined, { ref: false });
  }
}
