import path from "node:path";
import { readJsonFile, writeJsonFile } from "../../lib/system/index.js";
import type { HostSettings } from "./core/runtime.js";

interface Content {
  session?: number;
  settings?: HostSettings;
}

/** What one agent leaves for the next. */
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

  /** The time keeps it rising on a folder that was wiped; the file, on a clock that was set back. */
  nextSession(): number {
    const session = Math.max(Date.now(), (this.content.session ?? 0) + 1);
    this.update({ session });
    return session;
  }
}
