/**
 * A container's output is appended to `<container>.log`. A full log is renamed to `<container>.<bytes so far>.old`,
 * and replaces the one before it. Readers count bytes from the first one ever written, so they keep their place.
 */
import { randomBytes } from "node:crypto";
import {
  appendFileSync,
  closeSync,
  openSync,
  readdirSync,
  readSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
} from "node:fs";
import path from "node:path";
import { messageOf } from "../../../protocol/errors.js";
import type { ServerRef } from "../../../protocol/messages/host-link.js";
import type { Placement, ServerFacts } from "../../../protocol/messages/host-runtime.js";
import { everyContainer } from "../../../protocol/resources/pod-sources.js";
import { spellingsIn } from "../../../protocol/secrets/text.js";
import { diskProblem, errorCode, readJsonFile, shareOfDisk, writePrivateFile } from "../../lib/system/index.js";
import { replaceFile } from "./game-store.js";

/** Each container has at most two files of about this size, or of this share of a small disk. */
export const LOG_FILE_BYTES_MAX = 5 * 2 ** 20;
const LOG_FILE_DISK_SHARE = 0.02;
const PIPE_SUFFIX = ".pipe";
const LAST_LINES_BYTES_MAX = 2048;
/** How far before a part of a log to look for the start of a secret. */
export const LOOK_BACK_BYTES = 64 * 1024;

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

/** Empty for a file that has just been renamed. */
function readPart(file: string, position: number, length: number): Buffer {
  const buffer = Buffer.allocUnsafe(Math.max(0, length));
  let descriptor: number | undefined;
  try {
    descriptor = openSync(file, "r");
    return buffer.subarray(0, length > 0 ? readSync(descriptor, buffer, 0, length, position) : 0);
  } catch (error) {
    if (errorCode(error) === "ENOENT") return Buffer.alloc(0);
    throw error;
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

/** The output of one server's containers. It stays when the server is gone. */
export class GameLogs {
  private readonly summaryFile: string;
  private readonly secretsFile: string;
  private fileBytesMax?: number;
  /** By container: output that could not be written, which the log has not yet mentioned. */
  private readonly lost = new Map<string, { bytes: number; reason: string }>();

  constructor(readonly folder: string) {
    this.summaryFile = path.join(folder, "summary.json");
    this.secretsFile = path.join(folder, "secrets.json");
  }

  static containerOf(file: string): string {
    return path.basename(file).split(".")[0] ?? "";
  }

  /** A path for a named pipe whose output goes to the container's log. */
  newPipe(container: string): string {
    return path.join(this.folder, `${container}.${randomBytes(4).toString("hex")}${PIPE_SUFFIX}`);
  }

  pipes(): string[] {
    return this.filesEndingIn(PIPE_SUFFIX);
  }

  fileOf(container: string): string {
    return path.join(this.folder, `${container}.log`);
  }

  begin({ server, spec }: Placement): void {
    const names = everyContainer(spec.template.spec).map(({ name }) => name);
    const summary: LogSummary = { server, gameContainer: spec.container, containers: names, startedAt: Date.now() };
    replaceFile(this.summaryFile, summary);
  }

  finish({ fault, exit }: ServerFacts): void {
    const summary = this.summary();
    if (!summary) return;
    replaceFile(this.summaryFile, { ...summary, endedAt: Date.now(), fault, exit });
  }

  summary(): LogSummary | undefined {
    return readJsonFile(this.summaryFile);
  }

  /** Never throws. What the disk does not take is dropped, and the log says so once there is room. */
  append(container: string, data: Buffer): void {
    const file = this.fileOf(container);
    const lost = this.lost.get(container);
    try {
      const size = sizeOf(file);
      this.fileBytesMax ??= shareOfDisk(this.folder, LOG_FILE_DISK_SHARE, LOG_FILE_BYTES_MAX);
      if (size > 0 && size + data.length > this.fileBytesMax)
        this.rotate(container, size, (older) => renameSync(file, older));
      const notice = lost ? `\n[stadion: up to ${lost.bytes} bytes of output were lost here: ${lost.reason}]\n` : "";
      appendFileSync(file, lost ? Buffer.concat([Buffer.from(notice), data]) : data, { mode: 0o600 });
      this.lost.delete(container);
    } catch (error) {
      const reason = diskProblem(error) ? "the host's disk took no writes" : messageOf(error);
      this.lost.set(container, { bytes: (lost?.bytes ?? 0) + data.length, reason });
    }
  }

  /** For a game that holds its log open, and so would go on writing to a renamed one. A few lines may be lost. */
  trim(): void {
    for (const file of this.filesEndingIn(".log")) {
      const size = sizeOf(file);
      if (size <= 1.5 * LOG_FILE_BYTES_MAX) continue;
      const kept = readPart(file, size - LOG_FILE_BYTES_MAX, LOG_FILE_BYTES_MAX);
      // Before the copy is written: less output falls in the gap, and it works on a full disk.
      truncateSync(file);
      this.rotate(GameLogs.containerOf(file), size, (older) => writePrivateFile(older, kept, { sync: false }));
    }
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
    // The writer is another process, and may have renamed the files meanwhile.
    if (this.olderPart(container)?.end !== older?.end) return this.read(container, offset, lengthMax);
    return { data, next: from + data.length, end };
  }

  /** Up to `length` bytes that end at `end`, even if the log was trimmed among them. */
  before(container: string, end: number, length: number): Buffer {
    const first = this.read(container, Math.max(0, end - length), Math.min(end, length));
    const rest = this.read(container, first.next, end - first.next);
    return Buffer.concat([first.data, rest.data]);
  }

  /** `hide` sees more than is returned, so that the cut does not divide a secret. */
  lastLines(container: string, hide = (text: string): string => text): string {
    const { end } = this.read(container, 0, 0);
    const whole = Buffer.from(hide(this.before(container, end, LOOK_BACK_BYTES).toString()));
    const text = whole.subarray(-LAST_LINES_BYTES_MAX).toString();
    const isCut = whole.length > LAST_LINES_BYTES_MAX;
    return (isCut ? text.slice(text.trimEnd().indexOf("\n") + 1) : text).trimEnd();
  }

  /** The log outlives its server's Secrets, so this notes which of them it shows. It stores none that the log lacks. */
  noteSecrets(spellings: string[]): void {
    if (spellings.length === 0) return;
    const texts = (this.summary()?.containers ?? []).map((container) => {
      const { end } = this.read(container, 0, 0);
      return this.before(container, end, end).toString();
    });
    const found = spellingsIn(texts.join("\n"), spellings);
    if (found.length > 0 || this.notedSecrets().length > 0) this.holdSecrets(found);
  }

  /** Notes these whether the log shows them or not. */
  holdSecrets(spellings: string[]): void {
    replaceFile(this.secretsFile, spellings);
  }

  notedSecrets(): string[] {
    return readJsonFile<string[]>(this.secretsFile) ?? [];
  }

  private rotate(container: string, size: number, move: (older: string) => void): void {
    const older = this.olderPart(container);
    move(path.join(this.folder, `${container}.${(older?.end ?? 0) + size}.old`));
    if (older) rmSync(older.file);
  }

  private olderPart(container: string): { file: string; end: number } | undefined {
    return this.filesEndingIn(".old")
      .filter((file) => GameLogs.containerOf(file) === container)
      .map((file) => ({ file, end: Number(file.split(".").at(-2)) }))
      .sort((left, right) => right.end - left.end)[0];
  }

  private filesEndingIn(suffix: string): string[] {
    return readdirSync(this.folder).flatMap((name) => (name.endsWith(suffix) ? path.join(this.folder, name) : []));
  }
}
