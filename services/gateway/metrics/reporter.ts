import { nuid, type NatsConnection, type Subscription } from "nats";
import { subjects } from "../../../protocol/subjects.js";
import { pause, systemClock } from "../../lib/bus/index.js";

/** Longer than the usual intervals between scrapes. A gateway that is no longer scraped resigns after it. */
const UNSCRAPED_MS_MAX = 150_000;
const ASK_MS = 2000;
/** Time for two gateways that claimed at once to hear each other. */
const CONTEST_MS = 100;

export interface Reporter {
  /** Whether this scrape is the one to carry the cluster's metrics. */
  isElected(): Promise<boolean>;
  resign(): void;
}

/**
 * Chooses one gateway, among those that are scraped, to report what all of them know. Only the reporter subscribes,
 * so NATS itself says at once when there is none. Of two that hear each other, the earlier claim wins.
 */
export function electReporter(nats: NatsConnection): Reporter {
  let term: { claim: string; subscription: Subscription; expiry: NodeJS.Timeout } | undefined;
  let deciding: Promise<boolean> | undefined;

  function resign(): void {
    clearTimeout(term?.expiry);
    if (!nats.isClosed()) term?.subscription.unsubscribe();
    term = undefined;
  }

  function takeOver(): void {
    const claim = `${Date.now()}/${nuid.next()}`;
    const subscription = nats.subscribe(subjects.metricsReporter, {
      callback(error, message) {
        if (error) return resign();
        if (message.reply) message.respond();
        else if (message.string() < claim) resign();
        else if (message.string() > claim) nats.publish(subjects.metricsReporter, claim);
      },
    });
    term = { claim, subscription, expiry: setTimeout(resign, UNSCRAPED_MS_MAX).unref() };
  }

  async function decide(): Promise<boolean> {
    if (!term) {
      const isTaken = await nats.request(subjects.metricsReporter, "", { timeout: ASK_MS }).then(Boolean, () => false);
      if (isTaken || nats.isClosed()) return false;
      takeOver();
    }
    if (!term) return false;
    term.expiry.refresh();
    // At every scrape, because the two sides of a healed partition may each have a reporter.
    nats.publish(subjects.metricsReporter, term.claim);
    await pause(systemClock, CONTEST_MS);
    return term !== undefined;
  }

  return { isElected: () => (deciding ??= decide().finally(() => (deciding = undefined))), resign };
}
