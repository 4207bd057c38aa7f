/** What Kubernetes' clients ask of a log, beyond its end and following it. */
import { addWarning } from "../http/messages.js";
import { badRequest } from "../http/status.js";
import { flagOf, wholeNumberOf, type Call } from "./call.js";

type Pieces = AsyncIterable<Uint8Array>;

const NEWLINE = "\n".charCodeAt(0);
const NO_TIMES = "hosts keep no time for each line of a log";

async function* stamped(pieces: Pieces): Pieces {
  let isAtStart = true;
  for await (const piece of pieces) {
    const stamp = Buffer.from(`${new Date().toISOString()} `);
    const parts: Uint8Array[] = [];
    for (let start = 0; start < piece.length;) {
      const end = piece.indexOf(NEWLINE, start) + 1 || piece.length;
      if (isAtStart) parts.push(stamp);
      parts.push(piece.subarray(start, end));
      [isAtStart, start] = [piece[end - 1] === NEWLINE, end];
    }
    yield Buffer.concat(parts);
  }
}

async function* limited(pieces: Pieces, bytes: number): Pieces {
  for await (const piece of pieces) {
    yield piece.subarray(0, bytes);
    if ((bytes -= piece.length) <= 0) return;
  }
}

/** Checks the options, and returns what applies them. k9s always asks for timestamps, and cuts off each first word. */
export function logOptionsOf({ query, response }: Call): (pieces: Pieces) => Pieces {
  if (flagOf(query, "previous")) throw badRequest("a server is never restarted, so it has no previous log");
  const [hasTimestamps, limitBytes] = [flagOf(query, "timestamps"), wholeNumberOf(query, "limitBytes")];
  if (hasTimestamps) addWarning(response, `${NO_TIMES}, so each has the time at which it was read`);
  if (query.get("sinceSeconds") || query.get("sinceTime"))
    addWarning(response, `${NO_TIMES}, so earlier lines are shown too: use --tail`);
  return (pieces) => {
    const lines = hasTimestamps ? stamped(pieces) : pieces;
    return limitBytes ? limited(lines, limitBytes) : lines;
  };
}
