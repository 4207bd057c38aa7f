import { RequestStrategy, type NatsConnection } from "nats";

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
  report: "CONNZ" | "JSZ" | "VARZ",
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
