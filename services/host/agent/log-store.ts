import { readdir, rm, stat } from "node:fs/promises";
import path from "node:path";
import { failure, type Failure } from "../../../protocol/errors.js";
import type { SourceData } from "../../../protocol/messages/host-keeper.js";
import type { LogReply, LogRequest } from "../../../protocol/messages/host-requests.js";
import { spellingsIn, spellingsOfSecrets } from "../../../protocol/secrets/text.js";
import { SERVER_WENT_ON } from "../../../protocol/words.js";
import { shareOfDisk } from "../../lib/system/index.js";
import { GameLogs, logFolderPrefix, LOOK_BACK_BYTES, type LogSummary } from "../keeper/index.js";
import { endingOf, readParts, spanOf } from "./files/log-parts.js";

export const LOG_KEEP_MS = 24 * 3_600_000;
/** For the logs of all the servers that have ended on one host. */
const ENDED_LOGS_BYTES_MAX = 2 ** 30;
const ENDED_LOGS_DISK_SHARE = 0.1;
const ENDED_LOGS_MAX = 10_000;
const REPLY_BYTES_MAX = 256 * 1024;

/** Where a match lies in the log. */
function spanOfMatch(logs: GameLogs, container: string, match: string): { from: number; to?: number } | undefined {
  const all = readParts(logs);
  const part = all?.parts.find((each) => each.match === match);
  return all && part && spanOf(all, part, container);
}

/** One that has not ended is the newest, even if the clock was set back before it started. */
function newestFirst(left: LogSummary, right: LogSummary): number {
  return Number(left.endedAt !== undefined) - Number(right.endedAt !== undefined) || right.startedAt - left.startedAt;
}

function summaryOf(logs: GameLogs): LogSummary | undefined {
  try {
    return logs.summary();
  } catch {
    return undefined;
  }
}

/** The logs of a host's servers, present and past. */
export class LogStore {
  /** The logs of an ended server never change, so each is measured once. */
  private readonly ended = new Map<string, { endedAt: number; bytes: number }>();

  constructor(
    private readonly folder: string,
    /** The Secrets that a server was given, until it has ended. */
    private readonly secretsOf: (uid: string) => SourceData[] = () => [],
  ) {}

  async read({ namespace, name, uid, match, container, offset }: LogRequest): Promise<LogReply | Failure> {
    const prefix = logFolderPrefix({ namespace, name });
    const [found] = (await readdir(this.folder))
      .filter((entry) => entry.startsWith(prefix))
      .flatMap((entry) => {
        const logs = new GameLogs(path.join(this.folder, entry));
        const summary = summaryOf(logs);
        return summary?.server.name === name && (uid ?? summary.server.uid) === summary.server.uid
          ? [{ logs, summary }]
          : [];
      })
      .sort((left, right) => newestFirst(left.summary, right.summary));
    if (!found) return failure("NotFound", `the host has no log of "${name}"`);
    const { logs, summary } = found;
    if (container !== undefined && !summary.containers.includes(container)) {
      return failure(
        "Invalid",
        `"${name}" has no container "${container}": choose from ${summary.containers.join(", ")}`,
      );
    }
    const source = container ?? summary.gameContainer;
    // In this order: a keeper notes the secrets in a log before it deletes the Secrets.
    const spellings = [...spellingsOfSecrets(this.secretsOf(summary.server.uid)), ...logs.notedSecrets()];
    const span = match === undefined ? { from: 0 } : spanOfMatch(logs, source, match);
    if (!span) return failure("NotFound", `the host has no log of "${match}"`);
    const end = span.to ?? logs.read(source, 0, 0).end;
    const { next: start } = logs.read(source, Math.max(span.from, offset < 0 ? end + offset : offset), 0);
    const chunk = { ...logs.read(source, start, Math.min(REPLY_BYTES_MAX, end - start)), end };
    const ending = span.to === undefined ? endingOf(summary) : SERVER_WENT_ON;
    const mayShowSecret = spellings.length > 0 && chunk.data.length > 0;
    const seen = mayShowSecret ? logs.before(source, chunk.next, chunk.data.length + LOOK_BACK_BYTES) : undefined;
    const secrets = seen && spellingsIn(seen.toString(), spellings);
    return { uid: summary.server.uid, startedAt: summary.startedAt, ...chunk, secrets, ending };
  }

  endedBytesMax(): number {
    return shareOfDisk(this.folder, ENDED_LOGS_DISK_SHARE, ENDED_LOGS_BYTES_MAX);
  }

  /** Removes logs that are too old, then the oldest until the rest fit. `live` names the folders of servers that the host still has. */
  async prune(live: () => Set<string>, now = Date.now(), bytesMax = this.endedBytesMax()): Promise<void> {
    const entries = await readdir(this.folder, { withFileTypes: true });
    const folders = entries.filter((entry) => entry.isDirectory()).map(({ name }) => path.join(this.folder, name));
    const inUse = live();
    for (const folder of folders) {
      if (this.ended.has(folder) || inUse.has(folder)) continue;
      const files = await Promise.all((await readdir(folder)).map((file) => stat(path.join(folder, file))));
      const endedAt = summaryOf(new GameLogs(folder))?.endedAt ?? (await stat(folder)).mtimeMs;
      this.ended.set(folder, { endedAt, bytes: files.reduce((sum, { size }) => sum + size, 0) });
    }
    let bytesKept = 0;
    const byAge = [...this.ended].sort(([, left], [, right]) => right.endedAt - left.endedAt);
    for (const [index, [folder, { endedAt, bytes }]] of byAge.entries()) {
      bytesKept += bytes;
      if (now - endedAt <= LOG_KEEP_MS && bytesKept <= bytesMax && index < ENDED_LOGS_MAX) continue;
      await rm(folder, { recursive: true, force: true });
      this.ended.delete(folder);
    }
  }
}
