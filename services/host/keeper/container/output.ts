import { appendFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import type Docker from "dockerode";
import { attempt } from "../error-log.js";

const HEADER_BYTES = 8;
const NANOSECONDS = 1_000_000_000n;

/** The engine frames output: a byte for the stream, three of zero, and the length. Yields what each read completes. */
export async function* framesOf(stream: AsyncIterable<string | Buffer>): AsyncGenerator<Buffer[]> {
  let rest = Buffer.alloc(0);
  for await (const chunk of stream) {
    rest = Buffer.concat([rest, Buffer.from(chunk)]);
    const frames: Buffer[] = [];
    while (rest.length >= HEADER_BYTES) {
      const end = HEADER_BYTES + rest.readUInt32BE(4);
      if (rest.length < end) break;
      frames.push(rest.subarray(HEADER_BYTES, end));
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

export function appendToLog(file: string, frames: Buffer[]): void {
  attempt("write a log", () => appendFileSync(file, Buffer.concat(frames), { mode: 0o600 }));
}

export interface LogCopy {
  file: string;
  /** Holds the time of the last line copied, so that neither a new keeper nor a new connection repeats a line. */
  bookmark: string;
}

/** Copies the lines that are new, until the container stops or the engine hangs up. */
export async function copyOutput(container: Docker.Container, to: LogCopy, abortSignal: AbortSignal): Promise<void> {
  const copiedUntil = BigInt(existsSync(to.bookmark) ? readFileSync(to.bookmark, "utf8").replace(/\D/g, "") : 0);
  const since = Number(copiedUntil / NANOSECONDS);
  const stream = await container.logs({
    follow: true,
    stdout: true,
    stderr: true,
    timestamps: true,
    since,
    abortSignal,
  });
  let latest = copiedUntil;
  for await (const frames of framesOf(stream)) {
    const lines = frames.map(splitTime).filter(({ time }) => time === undefined || time > copiedUntil);
    for (const { time = 0n } of lines) if (time > latest) latest = time;
    appendToLog(
      to.file,
      lines.map(({ text }) => text),
    );
    attempt("mark a log", () => writeFileSync(to.bookmark, String(latest)));
  }
}
