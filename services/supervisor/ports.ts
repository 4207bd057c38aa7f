import type { HttpCall, HttpResult, SilenceLimits } from "../../protocol/messages/index.js";
import type { HistoryLog } from "../../protocol/records/index.js";
import type { SupervisorObserver } from "../../protocol/supervisor-metrics.js";
import type { Bus, Clock } from "../lib/bus/index.js";
import type { ShardHistory } from "../lib/history/index.js";
import type { ShardJournal } from "../lib/journal/index.js";
import type { Logger } from "../lib/log/index.js";

/** Everything that a supervisor touches outside itself. */
export interface SupervisorPorts {
  bus: Bus;
  clock: Clock;
  journal: ShardJournal;
  history: ShardHistory;
  log: Logger;
  /** From 0 up to 1. */
  random(): number;
  newUid(): string;
  call(request: HttpCall): Promise<HttpResult>;
  observer?: SupervisorObserver;
}

export interface SupervisorSettings {
  name: string;
  /** There are no other supervisors, so there is no need to listen for them before taking shards. */
  alone: boolean;
  rememberMs: number;
  /** How old a batch must be, and how long unneeded, before it is purged. A slow reader has this long to catch up. */
  purgeAfterMs: number;
  /** Per fleet. The default allows 2,000 grants a second, each remembered for the default time. */
  rememberedMax: number;
  rememberedBytesMax: number;
  /** Per shard: searches across fleets in progress, and the bytes of those and of requests that wait for a server. */
  ticketsMax: number;
  unansweredBytesMax: number;
  /** Allocations that may wait, over all shards. As many other messages may wait beside them. */
  queuedMax: number;
  /** Per shard: what may wait for each log of the history. More is dropped, and shown as a gap. */
  historyBacklog: Record<HistoryLog, { records: number; bytes: number }>;
  silence?: SilenceLimits;
}

export const DEFAULT_SETTINGS: Omit<SupervisorSettings, "name"> = {
  alone: false,
  rememberMs: 600_000,
  purgeAfterMs: 180_000,
  rememberedMax: 1_250_000,
  rememberedBytesMax: 768 * 2 ** 20,
  ticketsMax: 10_000,
  unansweredBytesMax: 32 * 2 ** 20,
  queuedMax: 8192,
  historyBacklog: { matches: { records: 25_000, bytes: 16 * 2 ** 20 }, audit: { records: 10_000, bytes: 4 * 2 ** 20 } },
};
