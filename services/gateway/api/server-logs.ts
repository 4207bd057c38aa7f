import { setTimeout as sleep } from "node:timers/promises";
import type { NatsConnection } from "nats";
import { backOffMs } from "../../../protocol/back-off.js";
import { isFailure, StadionError, type Failure } from "../../../protocol/errors.js";
import type { LogReply, LogRequest } from "../../../protocol/messages/host-requests.js";
import { hostTopics, subjects } from "../../../protocol/subjects.js";
import { LOG_ENDING_PREFIX } from "../../../protocol/words.js";
import { ask } from "../../lib/bus/index.js";
import { LINE_BYTES_MAX, LogFilter } from "./log-filter.js";

const FOLLOW_EVERY_MS = 250;
const BACK_OFF = { firstMs: 50, maxMs: FOLLOW_EVERY_MS };
/** Enough for a follower to outlast a restart of the agent. */
const SILENCE_MS_MAX = 60_000;

/** An empty piece, which a followed log yields between what was there at the start and what is written later. */
export const CAUGHT_UP = new Uint8Array();

export interface ServerLogsOptions extends Omit<LogRequest, "offset"> {
  /** The server's host or, for a server that is gone, every host that may have run it. */
  hosts: string[];
  /** Go on until the server has ended. */
  follow?: boolean;
  /** Begin this many bytes before the end. */
  tailBytes?: number;
  signal?: AbortSignal;
  /** The spellings to hide, beside those that the host names. Without it, the log is given as it was written. */
  secrets?: string[];
}

/**
 * Resolves once a host has answered, or rejects with a `StadionError`. Each piece is fetched when the reader asks for
 * it, so nothing is buffered for a slow reader. After an ended server's output comes one line that says why it ended.
 */
export async function readServerLogs(
  nats: NatsConnection,
  options: ServerLogsOptions,
): Promise<AsyncIterable<Uint8Array>> {
  const { hosts, namespace, name, uid, match, container, follow = false, tailBytes, signal, secrets } = options;
  const offset = tailBytes ? -tailBytes - LINE_BYTES_MAX : 0;
  const read = (host: string, request: Pick<LogRequest, "uid" | "offset">): Promise<LogReply | Failure> =>
    ask(
      nats,
      subjects.toHost(host, hostTopics.logs),
      { namespace, name, match, container, ...request },
      `the host "${host}"`,
    );

  const answers = await Promise.all(hosts.map(async (host) => ({ host, reply: await read(host, { uid, offset }) })));
  const [latest] = answers
    .flatMap(({ host, reply }) => (isFailure(reply) ? [] : [{ host, reply }]))
    .sort((left, right) => right.reply.startedAt - left.reply.startedAt);
  const errors = answers.flatMap(({ reply }) => (isFailure(reply) ? [reply.error] : []));
  if (!latest) throw noLogs(name, errors);

  return (async function* (): AsyncGenerator<Uint8Array> {
    let { reply } = latest;
    const start = reply.next - reply.data.length;
    const filter = new LogFilter(secrets, tailBytes ? Math.max(0, reply.end - tailBytes - start) : 0);
    let endsInNewline = true;
    let hasCaughtUp = false;
    while (!signal?.aborted) {
      if (reply.data.length > 0) {
        endsInNewline = reply.data.at(-1) === "\n".charCodeAt(0);
        yield filter.push(reply.data, reply.secrets);
      } else if (reply.ending) {
        yield filter.push(Buffer.from(`${endsInNewline ? "" : "\n"}${LOG_ENDING_PREFIX}${reply.ending}\n`));
        break;
      } else if (!follow) break;
      else await sleep(FOLLOW_EVERY_MS);
      // A game that never stops writing must not keep a plain read going for ever.
      if (!hasCaughtUp && !reply.ending && reply.next >= latest.reply.end) {
        if (!follow) break;
        hasCaughtUp = true;
        yield CAUGHT_UP;
      }
      reply = await readWithRetries(() => read(latest.host, { uid: reply.uid, offset: reply.next }), signal);
    }
    yield filter.flush();
  })();
}

async function readWithRetries(read: () => Promise<LogReply | Failure>, signal?: AbortSignal): Promise<LogReply> {
  const giveUpAt = performance.now() + SILENCE_MS_MAX;
  for (let attempt = 0; ; attempt++) {
    const reply = await read();
    if (!isFailure(reply)) return reply;
    const { code, message } = reply.error;
    if (code !== "Unavailable" || signal?.aborted || performance.now() > giveUpAt)
      throw new StadionError(code, message);
    await sleep(backOffMs(BACK_OFF, attempt));
  }
}

function noLogs(name: string, errors: Failure["error"][]): StadionError {
  const specific = errors.find(({ code }) => code === "Invalid") ?? (errors.length === 1 ? errors[0] : undefined);
  if (specific && specific.code !== "NotFound") return new StadionError(specific.code, specific.message);
  const silent = errors.filter(({ code }) => code === "Unavailable").length;
  const caveat = silent > 0 ? ` (${silent} did not answer)` : "";
  return new StadionError(
    "NotFound",
    `no host has a log of "${name}"${caveat}: logs are kept for 24 hours after a server ends`,
  );
}
