import { RequestStrategy, type NatsConnection } from "nats";
import { CLIENT_ACCOUNTS } from "./nats-accounts.js";

export interface NodeAnswer<Data> {
  server: { id: string; name: string; ver: string };
  data: Data;
}

const ANSWER_MS = 1000;

/**
 * Asks all NATS nodes, through the system account, and gives the answers that came within a second.
 * With `nodeCount` it waits no longer than for that many.
 */
export async function askEveryNode<Data>(
  system: NatsConnection,
  report: "ACCOUNTZ" | "CONNZ" | "JSZ" | "VARZ",
  query: object = {},
  nodeCount?: number,
): Promise<NodeAnswer<Data>[]> {
  const options = { strategy: RequestStrategy.Timer, maxWait: ANSWER_MS };
  const answers: NodeAnswer<Data>[] = [];
  const replies = await system.requestMany(`$SYS.REQ.SERVER.PING.${report}`, JSON.stringify(query), options);
  for await (const reply of replies) {
    const answer = reply.json<Partial<NodeAnswer<Data>>>();
    if (answer.server && answer.data) answers.push({ server: answer.server, data: answer.data });
    if (answers.length === nodeCount) break;
  }
  return answers;
}

/** Whether any node has a limited client that is subscribed to the inbox. False if none says so in time. */
export async function isLimitedClientSubscribed(system: NatsConnection, inbox: string): Promise<boolean> {
  const query = JSON.stringify({ account: CLIENT_ACCOUNTS.limited, subscriptions: true, test: inbox, limit: 1 });
  const options = { strategy: RequestStrategy.Timer, maxWait: ANSWER_MS * 3 };
  try {
    for await (const reply of await system.requestMany("$SYS.REQ.SERVER.PING.SUBSZ", query, options)) {
      const { data } = reply.json<Partial<NodeAnswer<{ subscriptions_list?: unknown[] }>>>();
      if (data?.subscriptions_list?.length) return true;
    }
  } catch {
    // The connection was lost, and with it the request.
  }
  return false;
}
