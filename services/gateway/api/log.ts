import { readServerLogs } from "../../agent/index.js";
import { closedSignal, writeAndYield } from "../http/messages.js";
import { ApiError } from "../http/status.js";
import { flagOf, wholeNumberOf, type Call } from "./call.js";
import { openStream } from "./streaming.js";

export async function serveLog(call: Call): Promise<void> {
  const { context, namespace, name, query, response } = call;
  const server = context.model.get("GameServer", namespace, name)?.data;
  if (server && !server.host) {
    throw new ApiError(409, "NotApplicable", `"${name}" has no host, and so no log: see \`stadion why gs ${name}\``);
  }
  const pieces = await readServerLogs(context.nats, {
    // A log outlives its server, but the record of where it ran does not.
    hosts: server?.host ? [server.host] : [...context.model.list("Host")].map((host) => host.name),
    namespace,
    name,
    uid: server?.meta.uid,
    container: query.get("container") || undefined,
    follow: flagOf(query, "follow"),
    tailBytes: wholeNumberOf(query, "tailBytes"),
    signal: closedSignal(response),
  });
  const stream = openStream(call, "text/plain; charset=utf-8");
  // A quiet game yields nothing, so the loop alone would not notice that the stream is over.
  stream.signal.addEventListener("abort", () => response.end());
  for await (const piece of pieces) {
    if (!stream.isOpen()) break;
    await writeAndYield(response, piece);
  }
  response.end();
}
