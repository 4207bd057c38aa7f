import { setTimeout as sleep } from "node:timers/promises";
import { backOffMs } from "../../protocol/back-off.js";
import { messageOf, StadionError } from "../../protocol/errors.js";
import type { JournalInfo } from "../lib/journal/index.js";
import { Lifetime } from "../lib/system/lifetime.js";
import { mayHaveEarlierServers, nameEarlierServers } from "./earlier-release.js";
import { JournalChecks, type CheckParts, type Obstacle } from "./journal-checks.js";
import { shareObservations } from "./peers.js";
import type { Standby } from "./standby.js";

const CHECK_EVERY_MS = 1000;
const BACK_OFF = { firstMs: 50, maxMs: 250 };
/** A cluster that is starting needs about this long for its first election, which is no cause for a warning. */
const QUIET_MS = 8000;
/** A node that has just started or been elected may not have applied its whole log yet. */
const DOUBT_LOSS_MS = { alone: 1000, replicated: 8000 };
const STRAGGLERS_EVERY_MS = 10_000;

export interface FollowParts extends CheckParts {
  standby: Standby;
  /** Resolves once it is ready. */
  serve(journal: JournalInfo, serving: Lifetime): Promise<void>;
}

/**
 * Serves the journal whenever it passes its checks, and resolves once it is first served. Meanwhile it stands by, and
 * says why. When a restore replaces the journal, it starts afresh.
 */
export async function followJournal(parts: FollowParts, lifetime: Lifetime): Promise<void> {
  const { nats, system, settings, witness, standby, log } = parts;
  const checks = new JournalChecks(parts);
  let serving = new Lifetime();
  let servedEra: number | undefined;
  let lastEra: number | undefined;
  let hasServed = false;
  let said: string | undefined;
  let lossSince: number | undefined;
  let waitingSince = performance.now();
  let first!: { resolve: () => void; reject: (error: unknown) => void };
  const firstServed = new Promise<void>((resolve, reject) => (first = { resolve, reject }));
  void lifetime.ended.then(() => serving.end());

  function say(level: "warn" | "error", problem: string): void {
    if (problem !== said) log[level](problem);
    said = problem;
  }

  async function stopServing(): Promise<void> {
    servedEra = undefined;
    await serving.stopAll();
  }

  async function standBy({ problem, isLoss }: Obstacle): Promise<void> {
    lossSince = isLoss ? (lossSince ?? performance.now()) : undefined;
    const doubtMs = DOUBT_LOSS_MS[settings.journal.replicas > 1 ? "replicated" : "alone"];
    if (lossSince !== undefined && performance.now() - lossSince < doubtMs) return;
    if (isLoss && settings.dev && !hasServed) throw new StadionError("Unavailable", problem);
    say(isLoss ? "error" : "warn", problem);
    await stopServing();
    if (!lifetime.signal.aborted) standby.show(problem);
    waitingSince = performance.now();
  }

  async function serve(journal: JournalInfo): Promise<void> {
    if (hasServed && journal.era !== lastEra) say("warn", "the journal has been replaced: starting afresh");
    await stopServing();
    await standby.close();
    if (lifetime.signal.aborted) return;
    const next = (serving = new Lifetime());
    servedEra = journal.era;
    witness.follow(journal.era, journal.shardCount);
    // Not awaited: this journal too may be replaced before it is served.
    parts.serve(journal, next).then(
      () => {
        if (hasServed && !next.signal.aborted)
          log.info(journal.era === lastEra ? "serving the journal again" : "serving the new journal");
        [hasServed, lastEra, said] = [true, journal.era, undefined];
        first.resolve();
      },
      (error: unknown) => {
        if (next.signal.aborted) return;
        if (!hasServed) return first.reject(error);
        servedEra = undefined;
        say("error", `could not serve the new journal: ${messageOf(error)}`);
      },
    );
  }

  async function step(): Promise<void> {
    let verdict: JournalInfo | Obstacle;
    try {
      verdict = await checks.check(servedEra);
    } catch (error) {
      if (!(error instanceof StadionError) || error.code === "Unavailable") return waitForNats(error);
      if (!hasServed) throw error;
      verdict = { problem: error.message };
    }
    if ("problem" in verdict) return standBy(verdict);
    lossSince = undefined;
    if (verdict.era !== servedEra) await serve(verdict);
  }

  /** While it serves, trouble with NATS itself is reported by those who write to it. */
  function waitForNats(error: unknown): void {
    if (servedEra !== undefined || lifetime.signal.aborted || performance.now() - waitingSince < QUIET_MS) return;
    const needed = `JetStream to have a leader and ${settings.journal.replicas} nodes`;
    const problem = `waiting for ${needed}; if all are running and this lasts, restart them (${messageOf(error)})`;
    say("warn", problem);
    standby.show(problem);
  }

  async function follow(): Promise<void> {
    for (let waits = 0; !lifetime.signal.aborted; waits++) {
      await step().catch((error: unknown) => {
        if (!hasServed) throw error;
        say("error", `could not follow the journal: ${messageOf(error)}`);
      });
      await sleep(servedEra === undefined ? backOffMs(BACK_OFF, waits) : CHECK_EVERY_MS, undefined, { ref: false });
    }
  }

  /** One that was cut off while the format was raised can write nothing, but still answers requests with Busy. */
  async function reportStragglers(): Promise<void> {
    for (let sighted = 0; !lifetime.signal.aborted; await sleep(STRAGGLERS_EVERY_MS, undefined, { ref: false })) {
      sighted = servedEra !== undefined && (await mayHaveEarlierServers(nats)) ? sighted + 1 : 0;
      const names = sighted === 2 && (await nameEarlierServers(system));
      if (names) log.error(`servers of an earlier release${names} still run, and disturb requests: upgrade them`);
    }
  }

  checks.wholeEra = await shareObservations(nats, { ...parts, servedEra: () => servedEra }, log, lifetime);
  lifetime.atEnd(() => serving.stopAll());
  follow().catch(first.reject);
  void reportStragglers();
  await lifetime.unlessEnded(firstServed);
}
