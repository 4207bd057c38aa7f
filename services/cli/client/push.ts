import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { BUILD_BYTES_MAX, buildPath, type StoredBuild } from "../../../protocol/builds.js";
import { messageOf, StadionError } from "../../../protocol/errors.js";
import { mebibytes } from "../../../protocol/words.js";
import { connect } from "../../lib/api-client/api.js";
import { checkArchive, packFolder, type Archive } from "../../lib/builds/index.js";
import { errorCode } from "../../lib/system/index.js";
import { note, print } from "../../lib/terminal/terminal.js";
import type { ClientOptions } from "./options.js";
import { isData, printData } from "./output.js";
import { withProgress, type Progress } from "./progress.js";

/** After the last byte, the store has yet to join the parts. */
const STORE_WAIT_MS = 120_000;

function unusable(target: string, cause: unknown): StadionError {
  const why =
    errorCode(cause) === "ENOENT" ? `${(cause as NodeJS.ErrnoException).path} does not exist` : messageOf(cause);
  const remedy = "give a finished build, as a folder that holds all its files, or as a .tar, .tar.gz or .zip";
  return new StadionError("Invalid", `cannot push ${target} (${why}): ${remedy}`, { cause });
}

async function openArchive(target: string): Promise<Archive> {
  const stats = await stat(target);
  if (!stats.isDirectory() && !stats.isFile()) throw new Error("it is neither a folder nor a file");
  if (stats.isFile()) await checkArchive(target);
  const archive = stats.isFile()
    ? { bytes: stats.size, read: () => createReadStream(target) }
    : await packFolder(target);
  if (archive.bytes > BUILD_BYTES_MAX) throw new Error(`it is over ${BUILD_BYTES_MAX / 2 ** 30} GiB`);
  return archive;
}

async function* readShowing(
  target: string,
  archive: Archive,
  doing: string,
  progress: Progress,
): AsyncGenerator<Buffer> {
  let bytes = 0;
  try {
    for await (const chunk of archive.read()) {
      if ((bytes += chunk.length) > archive.bytes) break;
      progress.update(`${doing} ${target}: ${mebibytes(bytes)} of ${mebibytes(archive.bytes)}`);
      yield chunk;
    }
    if (bytes !== archive.bytes) throw new Error("it changed while it was read");
  } catch (error) {
    throw unusable(target, error);
  }
}

/** The build is read twice, for its digest and to be sent, so that it needs no room in memory or on disk. */
export async function push(target: string, options: ClientOptions): Promise<void> {
  const archive = await openArchive(target).catch((error: unknown) => Promise.reject(unusable(target, error)));
  const api = await connect(options);
  const hash = createHash("sha256");
  await withProgress(async (progress) => {
    for await (const chunk of readShowing(target, archive, "reading", progress)) hash.update(chunk);
  });
  const sha256 = hash.digest("hex");
  const path = buildPath(api.namespace, sha256);
  const uploaded = (await api.find<StoredBuild>(path))?.bytes !== archive.bytes;
  if (uploaded) {
    await withProgress((progress) => {
      const content = { bytes: archive.bytes, read: () => readShowing(target, archive, "uploading", progress) };
      return api.request("PUT", path, { content, waitMs: STORE_WAIT_MS });
    });
  }
  const { namespace } = api;
  if (isData(options.output)) return printData({ sha256, namespace, bytes: archive.bytes, uploaded }, options.output);
  const outcome = uploaded ? `Pushed ${mebibytes(archive.bytes)} to` : "Nothing to upload: it is already in";
  note(`${outcome} the namespace "${namespace}". Give this as spec.artifact.sha256, with no url:`);
  print(sha256);
}
