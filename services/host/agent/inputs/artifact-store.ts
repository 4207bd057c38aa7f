import { fork } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, renameSync, statSync, utimesSync } from "node:fs";
import { mkdtemp, rename, rm } from "node:fs/promises";
import path from "node:path";
import type { Artifact } from "../../../../protocol/resources/index.js";
import { mebibytes } from "../../../../protocol/words.js";
import { packageRoot } from "../../../lib/system/index.js";
import { DISK_REMEDY, download, safeUrl } from "./download.js";
import type { UnpackResult } from "./unpack-main.js";

const UNPACK_MAIN = path.join(packageRoot, "dist/services/host/agent/inputs/unpack-main.js");

/** Each line of progress is a write to every waiting server's record. */
const PROGRESS_EVERY_MS = 2000;
const UNFINISHED = "unfinished-";
/** A build that nothing names is kept this long after its last use, in case it is applied again. */
export const UNUSED_ARTIFACT_MS = 3_600_000;

interface Job {
  done: Promise<void>;
  abort: AbortController;
  waiters: Set<(note: string) => void>;
  note: string;
}

const remove = (target: string): Promise<void> => rm(target, { recursive: true, force: true });

/** Settles only when the process has gone, so that nothing is written to a folder that is being removed. */
async function unpackApart(archive: string, folder: string, signal: AbortSignal): Promise<UnpackResult> {
  signal.throwIfAborted();
  const child = fork(UNPACK_MAIN, [archive, folder], { execArgv: ["--max-old-space-size=512"], stdio: "ignore" });
  const kill = (): void => void child.kill("SIGKILL");
  let result: UnpackResult | undefined;
  child.once("message", (message: UnpackResult) => (result = message));
  signal.addEventListener("abort", kill);
  await once(child, "close").finally(() => signal.removeEventListener("abort", kill));
  signal.throwIfAborted();
  const message = child.signalCode ? `unpacking was ended by ${child.signalCode}` : "it is damaged or cut short";
  return result ?? { error: { message, isDueToDisk: false } };
}

/** A host's unpacked builds, each in a folder named by its digest. A folder that exists is whole. */
export class ArtifactStore {
  private readonly jobs = new Map<string, Job>();

  constructor(private readonly folder: string) {}

  /** Clears away what an agent that was killed left half done. */
  async open(): Promise<void> {
    for (const name of readdirSync(this.folder))
      if (name.startsWith(UNFINISHED)) await remove(path.join(this.folder, name));
  }

  /** Resolves to the build's folder. Servers share one download, which is given up when none of them is left. */
  async fetch(artifact: Artifact, progress: (note: string) => void, signal: AbortSignal): Promise<string> {
    signal.throwIfAborted();
    const target = path.join(this.folder, artifact.sha256.toLowerCase());
    if (!existsSync(target)) {
      // The address is part of the key, so that correcting a wrong one does not wait for the wrong one to fail.
      const key = `${artifact.sha256} ${artifact.url}`;
      const running = this.jobs.get(key);
      const job = running && !running.abort.signal.aborted ? running : this.begin(key, artifact, target);
      const leave = (): void => {
        job.waiters.delete(progress);
        if (job.waiters.size === 0) job.abort.abort();
      };
      job.waiters.add(progress);
      progress(job.note);
      signal.addEventListener("abort", leave);
      await job.done.finally(() => signal.removeEventListener("abort", leave));
    }
    utimesSync(target, new Date(), new Date());
    return target;
  }

  digests(): string[] {
    return readdirSync(this.folder).filter((name) => !name.startsWith(UNFINISHED));
  }

  async prune(wanted: ReadonlySet<string>, { now = Date.now(), keepMs = UNUSED_ARTIFACT_MS } = {}): Promise<void> {
    for (const digest of this.digests()) {
      const build = path.join(this.folder, digest);
      if (wanted.has(digest) || Math.abs(now - statSync(build).mtimeMs) < keepMs) continue;
      const renamed = path.join(this.folder, UNFINISHED + digest);
      renameSync(build, renamed);
      await remove(renamed);
    }
  }

  private begin(key: string, artifact: Artifact, target: string): Job {
    const abort = new AbortController();
    const report = (note: string): void => {
      job.note = note;
      for (const waiter of job.waiters) waiter(note);
    };
    const done = this.install(artifact, target, report, abort.signal).finally(() => {
      if (this.jobs.get(key) === job) this.jobs.delete(key);
    });
    const job: Job = { done, abort, waiters: new Set(), note: `downloading ${safeUrl(artifact.url)}` };
    this.jobs.set(key, job);
    return job;
  }

  private async install(
    artifact: Artifact,
    target: string,
    report: (note: string) => void,
    signal: AbortSignal,
  ): Promise<void> {
    const scratch = await mkdtemp(path.join(this.folder, UNFINISHED));
    const [archive, build] = [path.join(scratch, "archive"), path.join(scratch, "build")];
    const name = safeUrl(artifact.url);
    let reportedAt = -Infinity;
    const progress = (bytes: number, total: number | undefined): void => {
      if (performance.now() - reportedAt < PROGRESS_EVERY_MS) return;
      reportedAt = performance.now();
      report(`downloading ${name}: ${mebibytes(bytes)}${total ? ` of ${mebibytes(total)}` : ""}`);
    };
    try {
      await download(artifact, archive, progress, signal);
      report(`unpacking ${name}`);
      const { error } = await unpackApart(archive, build, signal);
      if (error) {
        const remedy = error.isDueToDisk
          ? DISK_REMEDY
          : "give a .tar, .tar.gz or .zip whose paths and links stay inside it";
        throw new Error(`cannot unpack ${name} (${error.message}): ${remedy}`);
      }
      await rename(build, target).catch((error: unknown) => {
        if (!existsSync(target)) throw error;
      });
    } finally {
      await remove(scratch);
    }
  }
}
