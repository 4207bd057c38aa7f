/** Tries until a build's archive is on disk with its digest, and says what it waits for meanwhile. */
import { setTimeout as sleep } from "node:timers/promises";
import { backOffMs, jittered, type BackOffPolicy } from "../../../../protocol/back-off.js";
import { messageOf } from "../../../../protocol/errors.js";
import { HOST_SHORT_OF_DISK, mebibytes, WAITING_FOR_BUILD } from "../../../../protocol/words.js";
import { throughProxy } from "../../../lib/outbound/index.js";
import { diskProblem } from "../../../lib/system/files.js";
import type { ArchiveFile } from "./archive-file.js";
import { NotYet, type BuildSource } from "./build-source.js";
import { transfer, TransferError, type Received } from "./transfer.js";

export const DISK_REMEDY = `${HOST_SHORT_OF_DISK}, so free some space there`;

export interface Patience {
  stallMs: number;
  /** In a row, without getting further. Then the server fails, and its successor may get another host. */
  tries: number;
  backOff: BackOffPolicy;
  /** For what is `NotYet`. */
  askAgain: BackOffPolicy;
}

export const PATIENCE: Patience = {
  stallMs: 60_000,
  tries: 10,
  backOff: { firstMs: 1000, maxMs: 30_000 },
  askAgain: { firstMs: 500, maxMs: 4000 },
};
const RETRY_AFTER_MS_MAX = 300_000;
/** Each line of progress is a write to every waiting server's record. */
const PROGRESS_EVERY_MS = 2000;

export interface DownloadOptions {
  source: BuildSource;
  sha256: string;
  file: ArchiveFile;
  patience: Patience;
  report(note: string): void;
  signal: AbortSignal;
}

class WrongDigest extends Error {}

export class Download {
  /** How the last try went, for its error: by a redirect, or through a proxy. */
  private route = "";
  private reportedAt = -Infinity;
  private furthest = 0;
  private failures = 0;
  private lastDigest?: string;

  constructor(private readonly options: DownloadOptions) {}

  async run(): Promise<void> {
    const { patience, report, signal } = this.options;
    for (let asks = 0; ;) {
      try {
        if (await this.tryOnce()) return;
      } catch (error) {
        if (!(error instanceof NotYet)) throw error;
        report(WAITING_FOR_BUILD + error.message);
        await sleep(backOffMs(patience.askAgain, asks++), undefined, { signal });
      }
    }
  }

  /** False once the time has come for another try. */
  private async tryOnce(): Promise<boolean> {
    const { source, file, patience, signal } = this.options;
    const address = await source.locate();
    const onAddress = (url: URL): void => {
      const lost = address.privateHeaders ? ", which gets no headers of the Secret," : "";
      this.route = (url.origin === address.url.origin ? "" : ` by way of ${url.origin}${lost}`) + throughProxy(url);
    };
    const onProgress = (total: number | undefined): void => this.noteProgress(total);
    try {
      await this.verify(await transfer(address, file, { stallMs: patience.stallMs, signal, onAddress, onProgress }));
      return true;
    } catch (error) {
      signal.throwIfAborted();
      await this.waitOrGiveUp(error);
      return false;
    }
  }

  private noteProgress(total: number | undefined): void {
    const { source, file, report } = this.options;
    if (file.bytes > this.furthest) [this.furthest, this.failures] = [file.bytes, 0];
    if (performance.now() - this.reportedAt < PROGRESS_EVERY_MS) return;
    this.reportedAt = performance.now();
    report(`downloading ${source.name}: ${mebibytes(file.bytes)}${total ? ` of ${mebibytes(total)}` : ""}`);
  }

  /** Some servers call a stored .tar.gz "gzip-encoded", and some compress on the fly. Only the digest tells which. */
  private async verify({ encodings, mayBeDamaged, isWebPage }: Received): Promise<void> {
    const { file, sha256, signal } = this.options;
    const sent = file.sha256();
    for (const encoding of encodings) if (file.sha256() === sha256 || !(await file.decode(encoding, signal))) break;
    const found = file.sha256();
    if (found === sha256) return;
    file.clear();
    const isNew = sent !== this.lastDigest;
    this.lastDigest = sent;
    if (mayBeDamaged && isNew) throw new TransferError("it came damaged or cut short", { mayPass: true });
    const decoded = found === sent ? "" : `, and ${found} once decoded`;
    const encoded = encodings.length > 0 ? `; it came with Content-Encoding ${encodings.join(", ")}${decoded}` : "";
    throw new WrongDigest(
      `it ${isWebPage ? "is a web page, and " : ""}has the SHA-256 ${sent}, not ${sha256}${encoded}`,
    );
  }

  private async waitOrGiveUp(error: unknown): Promise<void> {
    const { source, patience, report, signal } = this.options;
    const { mayPass = false, status, retryAfterMs = 0 } = error instanceof TransferError ? error.about : {};
    const problem = `cannot download ${source.name}${this.route} (${messageOf(error).trim()})`;
    if (!mayPass || ++this.failures >= patience.tries) {
      const own = error instanceof WrongDigest ? source.mismatchRemedy : diskProblem(error) && DISK_REMEDY;
      const tries = mayPass ? ` in ${patience.tries} tries` : "";
      throw new Error(`${problem}${tries}: ${own || source.remedy(status)}`, { cause: error });
    }
    const usual = jittered(backOffMs(patience.backOff, this.failures - 1), Math.random());
    const waitMs = Math.max(usual, Math.min(retryAfterMs, RETRY_AFTER_MS_MAX));
    const next = `try ${this.failures + 1} of ${patience.tries} follows after ${Math.ceil(waitMs / 1000)} s`;
    report(`${WAITING_FOR_BUILD}${problem}, and ${next}: if this lasts, ${source.remedy()}`);
    this.reportedAt = -Infinity;
    await sleep(waitMs, undefined, { signal });
  }
}
