import path from "node:path";
import { readJsonFile, writeJsonFile } from "../../lib/system/index.js";
import type { HostSettings } from "./core/runtime.js";

interface Content {
  session?: number;
  settings?: HostSettings;
}

/** The agent's own state on disk, which it reads again after a restart. */
export class HostFile {
  private readonly file: string;
  content: Content;

  constructor(dataDir: string) {
    this.file = path.join(dataDir, "host.json");
    this.content = readJsonFile<Content>(this.file) ?? {};
  }

  update(change: Content): void {
    this.content = { ...this.content, ...change };
    writeJsonFile(this.file, this.content);
  }

  /** Higher than the last, even if the folder was wiped or the clock was set back. */
  nextSession(): number {
    const session = Math.max(Date.now(), (this.content.session ?? 0) + 1);
    this.update({ session });
    return session;
  }
}
