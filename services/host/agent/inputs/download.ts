import { createHash } from "node:crypto";
import { createWriteStream } from "node:fs";
import path from "node:path";
import { pipeline } from "node:stream/promises";
import { messageOf } from "../../../../protocol/errors.js";
import type { Artifact } from "../../../../protocol/resources/index.js";
import { HOST_SHORT_OF_DISK } from "../../../../protocol/words.js";
import { outboundGet, throughProxy } from "../../../lib/outbound/index.js";
import { diskProblem } from "../../../lib/system/files.js";
import { diskGuard } from "./disk-guard.js";

export const DISK_REMEDY = `${HOST_SHORT_OF_DISK}, so free some space there`;
export const ARTIFACT_BYTES_MAX = 64 * 2 ** 30;
const STALL_MS = 60_000;

/** Without its password and its query, where signed addresses keep their secret. */
export function safeUrl(url: string): string {
  const { origin, pathname } = new URL(url);
  return origin + pathname;
}

/** Throws unless the file is whole and has the digest. */
export async function download(
  { url, sha256 }: Artifact,
  file: string,
  progress: (bytes: number, total: number | undefined) => void,
  signal: AbortSignal,
): Promise<void> {
  signal.throwIfAborted();
  const stalled = new AbortController();
  const stall = setTimeout(() => stalled.abort(new Error(`nothing came for ${STALL_MS / 1000} s`)), STALL_MS);
  const abort = (): void => stalled.abort(signal.reason);
  signal.addEventListener("abort", abort);
  const checkDisk = diskGuard(path.dirname(file));
  const hash = createHash("sha256");
  try {
    // An archive is checked as it is stored, so a server must not compress it again.
    const headers = { "accept-encoding": "identity" };
    const body = await outboundGet(new URL(url), { headers, signal: stalled.signal });
    if (body.statusCode !== 200) {
      body.destroy();
      throw new Error(`the server answered ${body.statusCode}`);
    }
    const total = Number(body.headers["content-length"]) || undefined;
    let bytes = 0;
    const counted = async function* (): AsyncGenerator<Uint8Array> {
      for await (const chunk of body as AsyncIterable<Uint8Array>) {
        bytes += chunk.length;
        if (Math.max(bytes, total ?? 0) > ARTIFACT_BYTES_MAX)
          throw new Error(`it is over ${ARTIFACT_BYTES_MAX / 2 ** 30} GiB`);
        checkDisk(chunk.length);
        stall.refresh();
        hash.update(chunk);
        progress(bytes, total);
        yield chunk;
      }
    };
    await pipeline(counted, createWriteStream(file, { mode: 0o600 }));
  } catch (error) {
    const reason = messageOf((error as Error).cause ?? error);
    const remedy = diskProblem(error) ? DISK_REMEDY : "check spec.artifact.url";
    throw new Error(`cannot download ${safeUrl(url)}${throughProxy(new URL(url))} (${reason}): ${remedy}`, {
      cause: error,
    });
  } finally {
    clearTimeout(stall);
    signal.removeEventListener("abort", abort);
  }
  const found = hash.digest("hex");
  if (found === sha256.toLowerCase()) return;
  throw new Error(`${safeUrl(url)} has the SHA-256 ${found}, not ${sha256}: correct spec.artifact.sha256, or the file`);
}
