import { setTimeout as sleep } from "node:timers/promises";
import type { NatsConnection } from "nats";
import { messageOf } from "../../protocol/errors.js";
import { inspectJournal, JOURNAL_GONE, type JournalInfo } from "../lib/journal/index.js";
import type { Logger } from "../lib/log/index.js";
import { Lifetime } from "../lib/system/lifetime.js";

const CHECK_EVERY_MS = 1000;
const REMINDER_MS = 30_000;

/**
 * Serves the journal, and resolves once that is ready. When a restore replaces the journal, it stops serving, waits
 * for the restore to finish, and starts afresh. It never makes a journal: the cluster would then look empty.
 */
export async function followJournal(
  nats: NatsConnection,
  first: JournalInfo,
  serve: (journal: JournalInfo, serving: Lifetime) => Promise<void>,
  log: Logger,
  lifetime: Lifetime,
): Promise<void> {
  let serving = new Lifetime();
  let servedEra: number | undefined = first.era;
  let remindAt = 0;
  void lifetime.ended.then(() => serving.end());
  lifetime.atEnd(() => serving.stopAll());

  function logError(message: string): void {
    if (performance.now() < remindAt) return;
    log.error(message);
    remindAt = performance.now() + REMINDER_MS;
  }

  async function check(): Promise<void> {
    const journal = await inspectJournal(nats);
    if (!journal) return logError(JOURNAL_GONE);
    if (journal.era === servedEra || lifetime.signal.aborted) return;
    if (servedEra !== undefined) log.warn("the journal has been replaced: starting afresh");
    servedEra = undefined;
    await serving.stopAll();
    if (journal.isRestoring) return logError("waiting for a restore to finish: if it was cut short, run it again");
    if (lifetime.signal.aborted) return;
    const next = (serving = new Lifetime());
    servedEra = journal.era;
    // Not awaited: this journal too may be replaced before it is served.
    serve(journal, next).then(
      () => next.signal.aborted || log.info("serving the new journal"),
      (error: unknown) => {
        if (next.signal.aborted) return;
        servedEra = undefined;
        logError(`could not serve the new journal: ${messageOf(error)}`);
      },
    );
  }

  async function checkForEver(): Promise<void> {
    while (!lifetime.signal.aborted) {
      await sleep(CHECK_EVERY_MS, undefined, { ref: false });
      // Trouble with NATS itself is reported by those who write to it.
      await check().catch((error: unknown) => log.debug({ err: error }, "could not look at the journal"));
    }
  }

  await serve(first, serving);
  void checkForEver();
}
