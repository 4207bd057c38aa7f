import path from "node:path";
import { messageOf } from "../../../protocol/errors.js";
import type { Logger } from "../../lib/log/index.js";
import { readJsonFile, writeJsonFile } from "../../lib/system/index.js";
import type { HostSettings } from "./core/runtime.js";

const WRITE_AGAIN_MS = 1000;

/** What the cluster last answered to an agent on this folder. A copy of the folder has it too. */
export interface Admission {
  name: string;
  boot?: string;
  folder?: string;
  /** Absent until it is admitted in that place, and after a refusal. */
  term?: number;
  /** The last session that was admitted. */
  session: number;
}

interface Content {
  session?: number;
  admission?: Admission;
  settings?: HostSettings;
  /** No agent runs on this folder again. */
  isRetired?: true;
}

const fileIn = (dataDir: string): string => path.join(dataDir, "host.json");

export function wasRetired(dataDir: string): boolean {
  return readJsonFile<Content>(fileIn(dataDir))?.isRetired === true;
}

/** The agent's own state on disk, which it reads again after a restart. */
export class HostFile {
  private readonly file: string;
  private retry?: NodeJS.Timeout;
  content: Content;

  constructor(
    dataDir: string,
    private readonly log: Logger,
  ) {
    this.file = fileIn(dataDir);
    this.content = readJsonFile<Content>(this.file) ?? {};
  }

  /** Never throws: a full disk must not keep a host from being drained. The write is repeated until it succeeds. */
  update(change: Content): void {
    this.content = { ...this.content, ...change };
    clearTimeout(this.retry);
    try {
      writeJsonFile(this.file, this.content);
      this.retry = undefined;
    } catch (error) {
      if (!this.retry) this.log.error(messageOf(error));
      this.retry = setTimeout(() => this.update({}), WRITE_AGAIN_MS).unref();
    }
  }

  close(): void {
    clearTimeout(this.retry);
  }

  /** Higher than the last, even if the folder was wiped or the clock was set back. */
  nextSession(): number {
    const session = Math.max(Date.now(), (this.content.session ?? 0) + 1);
    this.update({ session });
    return session;
  }
}
