/**
 * A game writes straight to its log file, not to a pipe, so that it plays on when its keeper dies. A full log's end is
 * copied to `<container>.<bytes written so far>.old`, and the log is emptied. Readers count bytes from the first one
 * ever written, so they keep their place.
 */
import {
  closeSync,
  mkdirSync,
  openSync,
  readdirSync,
  readSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import path from "node:path";
import type { ServerRef } from "../../../protocol/messages/host-link.js";
import type { Placement, ServerFacts } from "../../../protocol/messages/host-runtime.js";
import { everyContainer } from "../../../protocol/pod-support.js";
import { readJsonFile } from "../../lib/system/index.js";
import { replaceFile } from "./game-store.js";

/** Each container has at most two files of about this size. */
export const LOG_FILE_BYTES_MAX = 5 * 2 ** 20;
const LAST_LINES_BYTES_MAX = 2048;

export interface LogSummary extends Pick<ServerFacts, "fault" | "exit"> {
  server: ServerRef;
  gameContainer: string;
  containers: string[];
  startedAt: number;
  endedAt?: number;
}

export interface LogChunk {
  data: Buffer;
  /** Where to go on reading. */
  next: number;
  end: number;
}

function sizeOf(file: string): number {
  return statSync(file, { throwIfNoEntry: false })?.size ?? 0;
}

function readPart(file: string, position: number, length: number): Buffer {
  if (length <= 0) return Buffer.alloc(0);
  const descriptor = openSync(file, "r");
  try {
    const buffer = Buffer.allocUnsafe(length);
    return buffer.subarray(0, readSync(descriptor, buffer, 0, length, position));
  } finally {
    closeSync(descriptor);
  }
}

/** The output of one server's containers. It stays when the server is gone. */
export class GameLogs {
  private readonly summaryFile: string;

  constructor(readonly folder: string) {
    this.summaryFile = path.join(folder, "summary.json");
  }

  /** Writers append to this file. */
  fileOf(container: string): string {
    return path.join(this.folder, `${container}.log`);
  }

  begin({ server, spec }: Placement): void {
    const names = everyContainer(spec.template.spec).map(({ name }) => name);
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    const summary: LogSummary = { server, gameContainer: spec.container, containers: names, startedAt: Date.now() };
    replaceFile(this.summaryFile, summary);
  }

  finish({ fault, exit }: ServerFacts): void {
    const summary = this.summary();
    if (!summary) return;
    for (const container of summary.containers) this.trim(container);
    replaceFile(this.summaryFile, { ...summary, endedAt: Date.now(), fault, exit });
  }

  summary(): LogSummary | undefined {
    return readJsonFile(this.summaryFile);
  }

  trim(container: string): void {
    const file = this.fileOf(container);
    const size = sizeOf(file);
    if (size <= LOG_FILE_BYTES_MAX) return;
    const older = this.olderPart(container);
    const kept = readPart(file, size - LOG_FILE_BYTES_MAX, LOG_FILE_BYTES_MAX);
    // Before the copy is written: less output falls in the gap, and it works on a full disk.
    truncateSync(file);
    writeFileSync(`${file}.draft`, kept, { mode: 0o600 });
    renameSync(`${file}.draft`, path.join(this.folder, `${container}.${(older?.end ?? 0) + size}.old`));
    if (older) rmSync(older.file);
  }

  /** From `offset`, or from the oldest byte that is left. A negative offset counts back from the end. */
  read(container: string, offset: number, lengthMax: number): LogChunk {
    const older = this.olderPart(container);
    const file = this.fileOf(container);
    const currentStart = older?.end ?? 0;
    const end = currentStart + sizeOf(file);
    const oldest = older ? currentStart - sizeOf(older.file) : 0;
    const from = Math.max(oldest, offset < 0 ? end + offset : offset);
    const data =
      older && from < currentStart
        ? readPart(older.file, from - oldest, Math.min(lengthMax, currentStart - from))
        : readPart(file, from - currentStart, Math.min(lengthMax, end - from));
    return { data, next: from + data.length, end };
  }

  lastLines(container: string): string {
    const first = this.read(container, -LAST_LINES_BYTES_MAX, LAST_LINES_BYTES_MAX);
    const rest = this.read(container, first.next, LAST_LINES_BYTES_MAX - first.data.length);
    const text = Buffer.concat([first.data, rest.data]).toString();
    const isCut = rest.next > LAST_LINES_BYTES_MAX;
    return (isCut ? text.slice(text.trimEnd().indexOf("\n") + 1) : text).trimEnd();
  }

  private olderPart(container: string): { file: string; end: number } | undefined {
    const parts = readdirSync(this.folder).flatMap((name) => {
      const [owner, end, suffix] = name.split(".");
      return owner === container && suffix === "old" ? [{ file: path.join(this.folder, name), end: Number(end) }] : [];
    });
    return parts.sort((left, right) => right.end - left.end)[0];
  }
}
