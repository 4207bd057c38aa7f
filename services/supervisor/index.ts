import { randomUUID } from "node:crypto";
import type { NatsConnection } from "nats";
import type { SupervisorObserver, ObservedSupervisor } from "../../protocol/supervisor-metrics.js";
import { natsBus, pause, systemClock, type PublicSubjects } from "../lib/bus/index.js";
import { natsHistory } from "../lib/history/index.js";
import { guardedJournal, natsJournal, type JournalGuards, type JournalInfo } from "../lib/journal/index.js";
import type { Logger } from "../lib/log/index.js";
import { performHttpCall } from "../lib/outbound/index.js";
import { DEFAULT_SETTINGS } from "./ports.js";
import { Supervisor } from "./supervisor.js";

export * from "./ports.js";
export { Supervisor };

export interface SupervisorOptions {
  nats: NatsConnection;
  journal: JournalInfo;
  guards?: JournalGuards;
  name: string;
  log: Logger;
  rememberSeconds?: number;
  purgeSeconds?: number;
  alone?: boolean;
  publicSubjects?: PublicSubjects;
}

export interface RunningSupervisor extends ObservedSupervisor {
  /** Resolves once every shard is served, here or elsewhere, or this supervisor has stopped. */
  ready: Promise<void>;
  /** Hands its shards over first. */
  stop(): Promise<void>;
}

export function startSupervisor(options: SupervisorOptions): RunningSupervisor {
  const { nats, log, name, alone = false, rememberSeconds, purgeSeconds } = options;
  const journal = natsJournal(nats, options.journal);
  const observer: SupervisorObserver = {};
  const settings = {
    ...DEFAULT_SETTINGS,
    name,
    alone,
    ...(rememberSeconds !== undefined && { rememberMs: rememberSeconds * 1000 }),
    ...(purgeSeconds !== undefined && { purgeAfterMs: purgeSeconds * 1000 }),
  };
  const supervisor = new Supervisor(
    {
      bus: natsBus(nats, log, options.publicSubjects),
      clock: systemClock,
      journal: options.guards ? guardedJournal(journal, nats, options.guards) : journal,
      history: natsHistory(nats),
      log,
      random: Math.random,
      newUid: randomUUID,
      call: performHttpCall,
      observer,
    },
    settings,
  );
  let isStopping = false;

  async function untilReady(): Promise<void> {
    while (!supervisor.isReady && !isStopping) await pause(systemClock, 10);
  }

  return {
    ready: untilReady(),
    isReady: () => supervisor.isReady,
    stats: () => ({
      shardsServed: supervisor.slots.filter(({ state }) => state === "Serving").length,
      queued: supervisor.load.messages,
      remembered: supervisor.slots.reduce((sum, { running }) => sum + (running?.store.answers.quotas.grants ?? 0), 0),
      pools: supervisor.slots.flatMap(({ running }) =>
        [...(running?.store.pools.values() ?? [])].map(({ address, inventory }) => ({
          namespace: address.namespace,
          pool: address.name,
          waiting: inventory.waiting.size,
          quotaUsed: running?.store.answers.quotas.shareUsedBy(address, settings) ?? 0,
          refused: running?.refusedOf(address) ?? 0,
          isClosed: running?.store.read(address)?.state === "Closed",
        })),
      ),
    }),
    observe: (hooks) => void Object.assign(observer, hooks),
    stop() {
      isStopping = true;
      return supervisor.leave();
    },
  };
}
