import { setTimeout as sleep } from "node:timers/promises";
import { ErrorCode, type NatsConnection } from "nats";
import { encode } from "../../protocol/codec.js";
import { MESSAGE_VERSION, type MemberHeartbeat } from "../../protocol/messages/index.js";
import { EARLIER_MEMBER_SUBJECTS } from "../../protocol/records/index.js";
import { subjects } from "../../protocol/subjects.js";
import { askEveryNode, SERVERS_ACCOUNT } from "../lib/pki/index.js";
import { errorCode } from "../lib/system/index.js";

const ANSWER_MS = 300;
/** Four heartbeats. */
const LISTEN_MS = 1000;
/** A member that has left and holds no shard, which those who hear it ignore. */
const NOBODY: MemberHeartbeat = { v: MESSAGE_VERSION, id: "", name: "", claimed: [], serving: [], leaving: true };

async function hasListener(nats: NatsConnection, subject: string): Promise<boolean> {
  return nats.request(subject, encode(NOBODY), { timeout: ANSWER_MS }).then(
    () => true,
    (error: unknown) => errorCode(error) !== ErrorCode.NoResponders,
  );
}

async function hearsHeartbeat(nats: NatsConnection, subject: string): Promise<boolean> {
  let isHeard = false;
  // A request is another server's search.
  const subscription = nats.subscribe(subject, {
    callback: (error, message) => void (isHeard ||= !error && !message.reply),
  });
  await sleep(LISTEN_MS);
  subscription.unsubscribe();
  return isHeard;
}

async function isInUse(nats: NatsConnection, subject: string): Promise<boolean> {
  if (!(await hasListener(nats, subject))) return false;
  // While somebody watches every subject, a listener proves nothing.
  return (await hasListener(nats, subjects.unused)) ? hearsHeartbeat(nats, subject) : true;
}

/**
 * Every supervisor and gateway listens for the members of its own format. NATS says at once when a subject has no
 * listener, so this finds a lone gateway, which sends no heartbeat, and a frozen server too. In doubt it says yes.
 */
export async function mayHaveEarlierServers(nats: NatsConnection): Promise<boolean> {
  return (await Promise.all(EARLIER_MEMBER_SUBJECTS.map((subject) => isInUse(nats, subject)))).includes(true);
}

/** Their names in brackets, where the system account can tell them. */
export async function nameEarlierServers(system: NatsConnection | undefined): Promise<string> {
  if (!system) return "";
  const ask = (subject: string) =>
    askEveryNode<{ connections?: { name?: string }[] }>(system, "CONNZ", {
      acc: SERVERS_ACCOUNT,
      filter_subject: subject,
    });
  const answers = await Promise.all(EARLIER_MEMBER_SUBJECTS.map(ask)).catch(() => []);
  const names = answers.flat().flatMap(({ data }) => data.connections?.map(({ name }) => name ?? "unnamed") ?? []);
  return names.length > 0 ? ` (${names.sort().join(", ")})` : "";
}
