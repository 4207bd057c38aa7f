import { setTimeout as sleep } from "node:timers/promises";
import type { NatsConnection } from "nats";
import type { Logger } from "../lib/log/index.js";
import { askEveryNode, CLIENT_ACCOUNTS, type AccountOf } from "../lib/pki/index.js";

const LOOK_EVERY_MS = 2000;

/**
 * NATS' configuration is copied by hand, so a node may not have the account for limited matchmakers yet. Until all do,
 * those share the others' account. Their permissions are the same there, so they still hear only their own replies.
 */
export function followAccounts(nats: NatsConnection, system: NatsConnection, log: Logger): AccountOf {
  const { limited, matchmakers } = CLIENT_ACCOUNTS;
  let hasWarned = false;

  async function look(): Promise<boolean> {
    const answers = await askEveryNode<{ accounts?: string[] }>(system, "ACCOUNTZ").catch(() => []);
    const behind = answers.filter(({ data }) => !data.accounts?.includes(limited)).map(({ server }) => server.name);
    if (behind.length > 0 && !hasWarned) {
      hasWarned = true;
      log.warn(
        `NATS lacks the account ${limited} on ${behind.join(", ")}, so a limited matchmaker that does not use its ` +
          "private inbox takes servers that nobody hears of: run `stadion init --renew`, copy the nodes' folders " +
          "again, and send each a SIGHUP",
      );
    }
    return answers.length > 0 && behind.length === 0;
  }

  let isEverywhere = look();
  void (async () => {
    while (!(await isEverywhere) && !system.isClosed()) {
      await sleep(LOOK_EVERY_MS, undefined, { ref: false });
      if (!(await look())) continue;
      // A node that reloads later than ours never learns what we have subscribed to in the new account.
      if (hasWarned) await nats.reconnect().catch(() => {});
      isEverywhere = Promise.resolve(true);
    }
  })();
  return async ({ account }) => (account === limited && !(await isEverywhere) ? matchmakers : account);
}
