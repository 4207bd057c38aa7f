import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { open, rename } from "node:fs/promises";
import type { Transform } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createBrotliDecompress, createGunzip, createInflate, createInflateRaw } from "node:zlib";
import { BUILD_BYTES_MAX } from "../../../../protocol/builds.js";
import { errorCode } from "../../../lib/system/index.js";
import type { DiskGuard } from "./disk-guard.js";

export const TOO_LARGE = `it is over ${BUILD_BYTES_MAX / 2 ** 30} GiB`;

/** Servers disagree on whether "deflate" has zlib's header. */
const DECODERS = new Map<string, (() => Transform)[]>([
  ["gzip", [createGunzip]],
  ["x-gzip", [createGunzip]],
  ["br", [createBrotliDecompress]],
  ["deflate", [createInflate, createInflateRaw]],
]);

/** A file that is hashed as it grows. After a failure, its size and its digest are still those of what it holds. */
export class ArchiveFile {
  bytes = 0;
  private hash = createHash("sha256");

  constructor(
    readonly path: string,
    private readonly checkDisk: DiskGuard,
  ) {}

  sha256(): string {
    return this.hash.copy().digest("hex");
  }

  /** The next `append` starts the file anew. */
  clear(): void {
    this.bytes = 0;
    this.hash = createHash("sha256");
  }

  async append(chunks: AsyncIterable<Buffer>, onChunk?: () => void): Promise<void> {
    const file = await open(this.path, this.bytes > 0 ? "a" : "w", 0o600);
    try {
      for await (const chunk of chunks) {
        if (this.bytes + chunk.length > BUILD_BYTES_MAX) throw new Error(TOO_LARGE);
        await this.checkDisk(chunk.length);
        await file.appendFile(chunk);
        this.hash.update(chunk);
        this.bytes += chunk.length;
        onChunk?.();
      }
    } finally {
      await file.close();
    }
  }

  /** Takes one Content-Encoding off. False, and no change, if that is unknown or the file is not so encoded. */
  async decode(encoding: string, signal: AbortSignal): Promise<boolean> {
    for (const decoder of DECODERS.get(encoding) ?? []) {
      const plain = new ArchiveFile(`${this.path}.decoded`, this.checkDisk);
      try {
        const write = (chunks: AsyncIterable<Buffer>): Promise<void> => plain.append(chunks);
        await pipeline(createReadStream(this.path), decoder(), write, { signal });
      } catch (error) {
        if (/^(Z_|ERR__ERROR)/.test(errorCode(error) ?? "")) continue;
        throw error;
      }
      await rename(plain.path, this.path);
      [this.bytes, this.hash] = [plain.bytes, plain.hash];
      return true;
    }
    return false;
  }
}
