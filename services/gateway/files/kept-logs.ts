import { StadionError } from "../../../protocol/errors.js";
import { LOG_ENDING_PREFIX } from "../../../protocol/words.js";
import { LogFilter } from "../api/log-filter.js";
import type { ServerLogsOptions } from "../api/server-logs.js";
import type { Kept } from "./parcels.js";

const NEWLINE = "\n".charCodeAt(0);

/** As `readServerLogs`, from parcels. There is at least one. */
export async function readKeptLogs(
  kept: Kept[],
  { container, match, tailBytes, secrets }: Pick<ServerLogsOptions, "container" | "match" | "tailBytes" | "secrets">,
): Promise<AsyncIterable<Uint8Array>> {
  const names = new Set(kept.flatMap(({ parcel }) => parcel.logs.map((log) => log.container)));
  if (container !== undefined && names.size > 0 && !names.has(container))
    throw new StadionError("Invalid", `it had no container "${container}": choose from ${[...names].join(", ")}`);
  const parts = kept.map(({ parcel, read }) => {
    const log = parcel.logs.find((each) => each.container === (container ?? parcel.gameContainer));
    return { parcel, read, object: log?.object, bytes: log?.bytes ?? 0 };
  });
  const bytesOf = (some: typeof parts): number => some.reduce((sum, { bytes }) => sum + bytes, 0);
  while (tailBytes && parts.length > 1 && bytesOf(parts.slice(1)) >= tailBytes) parts.shift();
  const filter = new LogFilter(secrets, tailBytes ? Math.max(0, bytesOf(parts) - tailBytes) : 0);
  const remark = (text: string): Buffer => new LogFilter(secrets).push(Buffer.from(`${text}\n`));

  return (async function* (): AsyncGenerator<Uint8Array> {
    let expected = match || tailBytes ? parts[0]?.parcel.number : 0;
    let endsInNewline = true;
    for (const { parcel, read, object, bytes } of parts) {
      if (parcel.number !== expected)
        yield remark("[stadion: left out here is output that its matches' logs may have]");
      expected = parcel.number + 1;
      if (!object) yield remark(`[stadion: ${parcel.notes.join("; ")}]`);
      for await (const piece of object && bytes > 0 ? await read(object) : []) {
        endsInNewline = piece.at(-1) === NEWLINE;
        yield filter.push(piece);
      }
    }
    yield filter.flush();
    const { ending, packedAt = 0 } = parts.at(-1)?.parcel ?? {};
    const unfinished = `this is the log as its host stored it at ${new Date(packedAt).toISOString()}, and no more has come`;
    yield remark(`${endsInNewline ? "" : "\n"}${LOG_ENDING_PREFIX}${ending ?? unfinished}`);
  })();
}
