import path from "node:path";
import type { ServerRef } from "../../../../protocol/messages/host-link.js";
import type { Artifact } from "../../../../protocol/resources/index.js";
import { ArchiveFile } from "./archive-file.js";
import { removeFolder, type BuildCache } from "./build-cache.js";
import { sourceOf, type BuildSource, type Gateways } from "./build-source.js";
import { diskGuard } from "./disk-guard.js";
import { DISK_REMEDY, Download, PATIENCE, type Patience } from "./download.js";
import { unpackApart } from "./unpack-apart.js";

const FORMAT_REMEDY = "give a .tar, .tar.gz or .zip whose paths and links stay inside it";

export interface HostBuild {
  folder: string;
  topFolder?: string;
}

interface Waiter {
  server: ServerRef;
  progress(note: string): void;
}

interface Job {
  done: Promise<void>;
  abort: AbortController;
  waiters: Set<Waiter>;
  note(): string;
}

/** Brings builds into a host's cache. A namespace's servers share one download, which is given up when none is left. */
export class BuildFetcher {
  private readonly jobs = new Map<string, Job>();

  constructor(
    private readonly cache: BuildCache,
    private readonly gateways: Gateways,
    private readonly patience: Patience = PATIENCE,
  ) {}

  async fetch(artifact: Artifact, waiter: Waiter, signal: AbortSignal): Promise<HostBuild> {
    signal.throwIfAborted();
    const { cache } = this;
    const { namespace } = waiter.server;
    const digest = artifact.sha256.toLowerCase();
    if (!cache.hasFor(digest, namespace)) {
      // The address is part of the key, so that correcting a wrong one does not wait for the wrong one to fail.
      const key = JSON.stringify([namespace, digest, artifact.url, artifact.secretRef?.name]);
      const running = this.jobs.get(key);
      const job = running && !running.abort.signal.aborted ? running : this.begin(key, artifact, waiter);
      const leave = (): void => {
        job.waiters.delete(waiter);
        if (job.waiters.size === 0) job.abort.abort();
      };
      job.waiters.add(waiter);
      waiter.progress(job.note());
      signal.addEventListener("abort", leave);
      await job.done.finally(() => signal.removeEventListener("abort", leave));
    }
    cache.noteUse(new Set([digest]));
    return { folder: cache.folderOf(digest), topFolder: cache.topFolderOf(digest) };
  }

  private begin(key: string, artifact: Artifact, first: Waiter): Job {
    const [abort, waiters] = [new AbortController(), new Set([first])];
    const source = sourceOf(artifact, () => ([...waiters][0] ?? first).server, this.gateways);
    let note = `downloading ${source.name}`;
    const report = (next: string): void => {
      if (next === note) return;
      note = next;
      for (const waiter of waiters) waiter.progress(note);
    };
    const digest = artifact.sha256.toLowerCase();
    const done = this.install(source, digest, first.server.namespace, report, abort.signal).finally(() => {
      if (this.jobs.get(key) === job) this.jobs.delete(key);
    });
    const job: Job = { done, abort, waiters, note: () => note };
    this.jobs.set(key, job);
    return job;
  }

  private async install(
    source: BuildSource,
    sha256: string,
    namespace: string,
    report: (note: string) => void,
    signal: AbortSignal,
  ): Promise<void> {
    const { cache, patience } = this;
    const makeRoom = (): Promise<void> => cache.makeRoom();
    await makeRoom();
    const scratch = await cache.newScratch();
    const file = new ArchiveFile(path.join(scratch, "archive"), diskGuard(scratch, makeRoom));
    try {
      await new Download({ source, sha256, file, patience, report, signal }).run();
      if (cache.has(sha256)) return cache.add(sha256, namespace);
      report(`unpacking ${source.name}`);
      const folder = path.join(scratch, "build");
      const { error, topFolder } = await unpackApart(file.path, folder, makeRoom, signal);
      if (!error) return cache.add(sha256, namespace, { folder, topFolder });
      throw new Error(
        `cannot unpack ${source.name} (${error.message}): ${error.isDueToDisk ? DISK_REMEDY : FORMAT_REMEDY}`,
      );
    } finally {
      await removeFolder(scratch);
    }
  }
}
