import { existsSync, readdirSync, renameSync, rmSync, statSync, utimesSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import path from "node:path";
import { diskSpace, readJsonFile, writePrivateFile } from "../../../lib/system/index.js";

const UNFINISHED = "unfinished-";
/** A build that nothing names is kept this long after its last use, in case it is applied again. */
export const UNUSED_BUILD_MS = 3_600_000;

interface BuildNotes {
  /** Those that have fetched it. A digest is no secret, so naming it gives no right to another's build. */
  namespaces: string[];
  /** If the archive holds one folder and nothing else. */
  topFolder?: string;
}

export interface BuildCacheOptions {
  folder: string;
  /** Apart from the builds, where no game reaches them. */
  notesFolder: string;
  /** The digests of the host's servers, also of those that still wait for their build. */
  inUse(): string[];
}

export const removeFolder = (target: string): Promise<void> => rm(target, { recursive: true, force: true });

/** A host's unpacked builds, each in a folder named by its digest. A folder that exists is whole; its time is its last use. */
export class BuildCache {
  private evicting?: Promise<void>;

  constructor(private readonly options: BuildCacheOptions) {}

  /** Clears away what an agent that was killed left half done. */
  async open(): Promise<void> {
    for (const name of readdirSync(this.options.folder))
      if (name.startsWith(UNFINISHED)) await removeFolder(this.folderOf(name));
  }

  digests(): string[] {
    return readdirSync(this.options.folder).filter((name) => !name.startsWith(UNFINISHED));
  }

  folderOf(digest: string): string {
    return path.join(this.options.folder, digest);
  }

  has(digest: string): boolean {
    return existsSync(this.folderOf(digest));
  }

  /** Release 0.1.0 kept no notes, and let every namespace use what it had fetched. Its address may have run out since. */
  hasFor(digest: string, namespace: string): boolean {
    return this.has(digest) && (this.notesOf(digest)?.namespaces.includes(namespace) ?? true);
  }

  topFolderOf(digest: string): string | undefined {
    return this.notesOf(digest)?.topFolder;
  }

  newScratch(): Promise<string> {
    return mkdtemp(this.folderOf(UNFINISHED));
  }

  /** For a namespace that has fetched the archive. `unpacked` is needed unless the build is here already. */
  add(digest: string, namespace: string, unpacked?: { folder: string; topFolder?: string }): void {
    const isNew = unpacked !== undefined && !this.has(digest);
    const notes = isNew ? { namespaces: [], topFolder: unpacked.topFolder } : this.notesOf(digest);
    const namespaces = [...new Set(notes?.namespaces).add(namespace)];
    // The notes first, since a build without them is open to all.
    writePrivateFile(this.notesFile(digest), JSON.stringify({ ...notes, namespaces } satisfies BuildNotes));
    if (isNew) renameSync(unpacked.folder, this.folderOf(digest));
  }

  noteUse(digests = this.used()): void {
    const now = new Date();
    for (const digest of digests) if (this.has(digest)) utimesSync(this.folderOf(digest), now, now);
  }

  /** Removes the builds that no revision names and that have lain unused for long. */
  async prune(named: ReadonlySet<string>, now = Date.now()): Promise<void> {
    const isStale = (digest: string): boolean =>
      !named.has(digest) && Math.abs(now - this.usedAt(digest)) >= UNUSED_BUILD_MS;
    for (let stale; (stale = this.unused().find(isStale));) await this.remove(stale);
  }

  /** While the disk is low, removes builds that no server here has, the least recently used first. */
  makeRoom(): Promise<void> {
    const evict = async (): Promise<void> => {
      for (let oldest; diskSpace(this.options.folder)?.isLow && (oldest = this.unused()[0]);) await this.remove(oldest);
    };
    return (this.evicting ??= evict().finally(() => (this.evicting = undefined)));
  }

  private used(): ReadonlySet<string> {
    return new Set(this.options.inUse().map((digest) => digest.toLowerCase()));
  }

  private usedAt(digest: string): number {
    return statSync(this.folderOf(digest)).mtimeMs;
  }

  /** Ask again after every wait, since a server may have come. */
  private unused(): string[] {
    const used = this.used();
    const digests = this.digests().filter((digest) => !used.has(digest));
    return digests.sort((left, right) => this.usedAt(left) - this.usedAt(right));
  }

  private remove(digest: string): Promise<void> {
    const renamed = this.folderOf(`${UNFINISHED}${digest}-${Date.now()}`);
    renameSync(this.folderOf(digest), renamed);
    rmSync(this.notesFile(digest), { force: true });
    return removeFolder(renamed);
  }

  private notesFile(digest: string): string {
    return path.join(this.options.notesFolder, `${digest}.json`);
  }

  private notesOf(digest: string): BuildNotes | undefined {
    try {
      return readJsonFile<BuildNotes>(this.notesFile(digest));
    } catch {
      // Damaged notes cost one more download.
      return { namespaces: [] };
    }
  }
}
