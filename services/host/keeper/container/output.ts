import { existsSync, readFileSync, writeFileSync } from "node:fs";
import type Docker from "dockerode";
import { attempt } from "../error-log.js";

export const HEADER_BYTES = 8;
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

export interface LogCopy {
  append(frames: Buffer[]): void;
  /** Holds the time of the last line copied, so that neither a new keeper nor a new connection repeats a line. */
  bookmark: string;
  /** The same in memory, since the disk may be full. */
  copiedUntil?: bigint;
}

/** Copies the lines that are new, until the container stops or the engine hangs up. */
export async function copyOutput(container: Docker.Container, to: LogCopy, abortSignal: AbortSignal): Promise<void> {
  const marked =
    to.copiedUntil ?? BigInt(existsSync(to.bookmark) ? readFileSync(to.bookmark, "utf8").replace(/\D/g, "") : 0);
  // A time in the future is from before the clock was set back: neither a mark to wait for, nor a new line.
  const copiedUntil = isFuture(marked) ? nowInNanoseconds() : marked;
  to.copiedUntil = copiedUntil;
  const since = Number(copiedUntil / NANOSECONDS);
  const stream = await container.logs({
    follow: true,
    stdout: true,
    stderr: true,
    timestamps: true,
    since,
    abortSignal,
  });
  for await (const frames of framesOf(stream)) {
    const texts: Buffer[] = [];
    for (const { time, text } of frames.map(splitTime)) {
      const isCopied = time !== undefined && (isFuture(time) || (time <= copiedUntil && !isFuture(copiedUntil)));
      if (isCopied) continue;
      texts.push(text);
      // Standard output and standard error are stamped apart, so a line may be slightly older than the one before it.
      const last = to.copiedUntil ?? 0n;
      if (time !== undefined && (time > last || isFuture(last))) to.copiedUntil = time;
    }
    if (texts.length === 0) continue;
    to.append(texts);
    attempt("mark a log", () => writeFileSync(to.bookmark, String(to.copiedUntil ?? copiedUntil)));
  }
}
