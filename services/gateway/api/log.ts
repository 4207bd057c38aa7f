import { buffer } from "node:stream/consumers";
import { closedSignal, sendText, writeAndYield } from "../http/messages.js";
import { ApiError, badRequest } from "../http/status.js";
import { flagOf, wholeNumberOf, type Call } from "./call.js";
import { logSecretsOf } from "./log-filter.js";
import { readServerLogs, type ServerLogsOptions } from "./server-logs.js";
import { openStream } from "./streaming.js";

const TAIL_BYTES_MAX = 1024 * 1024;
const NEWLINE = "\n".charCodeAt(0);

function sourceOf(call: Call): ServerLogsOptions {
  const { context, namespace, name, query, response } = call;
  const server = context.model.get("GameServer", namespace, name)?.data;
  if (server && !server.host) {
    throw new ApiError(409, "NotApplicable", `"${name}" has no host, and so no log: see \`stadion why gs ${name}\``);
  }
  return {
    // A log outlives its server, but the record of where it ran does not.
    hosts: server?.host ? [server.host] : [...context.model.list("Host")].map((host) => host.name),
    namespace,
    name,
    uid: server?.meta.uid,
    container: query.get("container") || undefined,
    signal: closedSignal(response),
    secrets: logSecretsOf(call),
  };
}

function lastLines(text: Buffer, count: number): Buffer {
  let start = text.length;
  for (let found = 0; found < count && start > 0; found++)
    start = start < 2 ? 0 : text.lastIndexOf(NEWLINE, start - 2) + 1;
  return text.subarray(start);
}

export async function serveLog(call: Call): Promise<void> {
  const { context, query, response } = call;
  const source = sourceOf(call);
  const [follow, tailLines] = [flagOf(query, "follow"), wholeNumberOf(query, "tailLines")];
  let tailBytes = wholeNumberOf(query, "tailBytes");
  if (tailLines !== undefined && tailBytes !== undefined) throw badRequest("give tailLines or tailBytes, not both");
  if (tailBytes === 0) throw badRequest("tailBytes is 0: give 1 or more, or tailLines=0");
  if (tailLines !== undefined) {
    const end = await buffer(await readServerLogs(context.nats, { ...source, tailBytes: TAIL_BYTES_MAX }));
    const tail = lastLines(end, tailLines);
    if (!follow) return sendText(response, 200, tail);
    // The game may have written more since, so begin a byte early and skip to the start of a line.
    if (tail.length < end.length || end.length >= TAIL_BYTES_MAX) tailBytes = tail.length + 1;
  }

  const pieces = await readServerLogs(context.nats, { ...source, follow, tailBytes });
  const stream = openStream(call, "text/plain; charset=utf-8");
  // A quiet game yields nothing, so the loop alone would not notice that the stream is over.
  stream.signal.addEventListener("abort", () => response.end());
  let isSkipping = tailLines !== undefined && tailBytes !== undefined;
  for await (const piece of pieces) {
    if (!stream.isOpen()) break;
    const from = isSkipping ? piece.indexOf(NEWLINE) + 1 : 0;
    isSkipping &&= from === 0;
    if (!isSkipping) await writeAndYield(response, piece.subarray(from));
  }
  response.end();
}
