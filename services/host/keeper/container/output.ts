import { closeSync, constants, existsSync, openSync, readFileSync, writeSync } from "node:fs";
import { Readable } from "node:stream";
import type Docker from "dockerode";
import { attempt } from "../error-log.js";

export const HEADER_BYTES = 8;
/** More than any mark needs, so that each covers the one before it. */
const BOOKMARK_BYTES = 40;
const NANOSECONDS = 1_000_000_000n;

const nowInNanoseconds = (): bigint => BigInt(Date.now()) * 1_000_000n;
const isFuture = (time: bigint): boolean => time > nowInNanoseconds() + NANOSECONDS;

/** The engine frames output: a byte for the stream, three of zero, and the length. Yields what each read completes. */
export async function* framesOf(
  stream: AsyncIterable<string | Buffer>,
  { withHeaders = false } = {},
): AsyncGenerator<Buffer[]> {
  let rest = Buffer.alloc(0);
  for await (const chunk of stream) {
    rest = Buffer.concat([rest, Buffer.from(chunk)]);
    const frames: Buffer[] = [];
    while (rest.length >= HEADER_BYTES) {
      const end = HEADER_BYTES + rest.readUInt32BE(4);
      if (rest.length < end) break;
      frames.push(rest.subarray(withHeaders ? 0 : HEADER_BYTES, end));
      rest = rest.subarray(end);
    }
    if (frames.length > 0) yield frames;
  }
}

/** Splits off the RFC 3339 time, as Unix nanoseconds. Podman gives it a zone, and Docker a Z. */
export function splitTime(frame: Buffer): { time?: bigint; text: Buffer } {
  const [stamp, seconds, fraction = "", zone] =
    /^(\d{4}-[\d-]{5}T[\d:]{8})(?:\.(\d{1,9}))?(Z|[+-]\d\d:\d\d) /.exec(frame.toString("latin1", 0, 40)) ?? [];
  const milliseconds = Date.parse(`${seconds}${zone}`);
  if (!stamp || Number.isNaN(milliseconds)) return { text: frame };
  const time = BigInt(milliseconds / 1000) * NANOSECONDS + BigInt(fraction.padEnd(9, "0"));
  return { time, text: frame.subarray(stamp.length) };
}

/** The latest time copied, and how many lines were copied from the first of that time on. Podman's are whole seconds. */
interface Mark {
  time: bigint;
  lines: number;
}

export interface LogCopy {
  append(frames: Buffer[]): void;
  /** Holds the mark, so that neither a new keeper nor a new connection repeats a line. */
  bookmark: string;
  /** The same in memory, since the disk may be full. */
  mark?: Mark;
}

function markOf({ mark, bookmark }: LogCopy): Mark {
  if (mark) return mark;
  const [time = "0", lines = "1"] = (existsSync(bookmark) && readFileSync(bookmark, "utf8").match(/\d+/g)) || [];
  return { time: BigInt(time), lines: Number(lines) };
}

/** In place: a keeper that died after emptying the file would have the next one repeat the whole log. */
function writeMark(bookmark: string, { time, lines }: Mark): void {
  const descriptor = openSync(bookmark, constants.O_WRONLY | constants.O_CREAT);
  try {
    writeSync(descriptor, `${time} ${lines}`.padEnd(BOOKMARK_BYTES));
  } finally {
    closeSync(descriptor);
  }
}

/** Copies the lines that are new. With `follow`, it goes on until the container stops or the engine hangs up. */
export async function copyOutput(
  container: Docker.Container,
  to: LogCopy,
  abortSignal: AbortSignal,
  { follow = true } = {},
): Promise<void> {
  const marked = markOf(to);
  // A time in the future is from before the clock was set back: neither a mark to wait for, nor a new line.
  const start = isFuture(marked.time) ? { time: nowInNanoseconds(), lines: 1 } : marked;
  const mark = (to.mark = { ...start });
  const since = Number(start.time / NANOSECONDS);
  const request = { stdout: true, stderr: true, timestamps: true, since, abortSignal };
  const stream = follow ? await container.logs({ ...request, follow }) : Readable.from(await container.logs(request));
  let passed = 0;
  for await (const frames of framesOf(stream)) {
    const texts: Buffer[] = [];
    for (const { time, text } of frames.map(splitTime)) {
      if (time === undefined) {
        texts.push(text);
      } else if (time <= start.time && passed < start.lines && !isFuture(start.time)) {
        if (passed > 0 || time === start.time) passed++;
      } else if (!isFuture(time)) {
        texts.push(text);
        // Standard output and standard error are stamped apart, so a line may be slightly older than the one before it.
        if (time > mark.time || isFuture(mark.time)) Object.assign(mark, { time, lines: 0 });
        mark.lines++;
      }
    }
    if (texts.length === 0) continue;
    to.append(texts);
    attempt("mark a log", () => writeMark(to.bookmark, mark));
  }
}
