import { buffer } from "node:stream/consumers";
import { findLog } from "../files/find-log.js";
import { sendText, writeAndYield } from "../http/messages.js";
import { badRequest } from "../http/status.js";
import { flagOf, wholeNumberOf, type Call } from "./call.js";
import { logOptionsOf } from "./log-options.js";
import { CAUGHT_UP } from "./server-logs.js";
import { openStream } from "./streaming.js";

const TAIL_BYTES_MAX = 1024 * 1024;
const NEWLINE = "\n".charCodeAt(0);

function lastLines(text: Buffer, count: number): Buffer {
  let start = text.length;
  for (let found = 0; found < count && start > 0; found++)
    start = start < 2 ? 0 : text.lastIndexOf(NEWLINE, start - 2) + 1;
  return text.subarray(start);
}

/** Counts lines as they are shown, since hiding a secret changes their lengths. */
async function* fromLastLines(pieces: AsyncIterable<Uint8Array>, count: number): AsyncGenerator<Uint8Array> {
  let earlier: Uint8Array[] | undefined = [];
  for await (const piece of pieces) {
    if (!earlier) yield piece;
    else if (piece !== CAUGHT_UP) earlier.push(piece);
    else {
      yield lastLines(Buffer.concat(earlier), count);
      earlier = undefined;
    }
  }
  if (earlier) yield lastLines(Buffer.concat(earlier), count);
}

export async function serveLog(call: Call): Promise<void> {
  const { query, response } = call;
  const withOptions = logOptionsOf(call);
  const [follow, tailLines] = [flagOf(query, "follow"), wholeNumberOf(query, "tailLines")];
  const tailBytes = wholeNumberOf(query, "tailBytes");
  if (tailLines !== undefined && tailBytes !== undefined) throw badRequest("give tailLines or tailBytes, not both");
  if (tailBytes === 0) throw badRequest("tailBytes is 0: give 1 or more, or tailLines=0");
  const read = await findLog(call, {
    follow,
    tailBytes: tailLines === undefined ? tailBytes : TAIL_BYTES_MAX,
  });
  const pieces = withOptions(tailLines === undefined ? read : fromLastLines(read, tailLines));
  if (tailLines !== undefined && !follow) return sendText(response, 200, await buffer(pieces));

  const stream = openStream(call, "text/plain; charset=utf-8");
  // A quiet game yields nothing, so the loop alone would not notice that the stream is over.
  stream.signal.addEventListener("abort", () => response.end());
  for await (const piece of pieces) {
    if (!stream.isOpen()) break;
    await writeAndYield(response, piece);
  }
  response.end();
}
