import { promisify } from "node:util";
import { list } from "tar";
import yauzl from "yauzl";
import { messageOf } from "../../../protocol/errors.js";
import { archiveFormat } from "./format.js";

function damaged(cause: unknown): never {
  throw new Error(`it is cut short or damaged: ${messageOf(cause)}`, { cause });
}

/** The name of the first entry that has a password. */
async function lockedEntryOf(file: string): Promise<string | undefined> {
  const zip = await promisify<string, yauzl.ZipFile>(yauzl.open)(file);
  return new Promise((resolve, reject) => {
    zip.on("entry", (entry: yauzl.Entry) => entry.isEncrypted() && resolve(entry.fileName));
    zip.on("error", reject).on("end", () => resolve(undefined));
  });
}

/** Reads an archive's list of files, so that one which no host could open fails its push, and not a release. */
export async function checkArchive(file: string): Promise<void> {
  if ((await archiveFormat(file)) === "tar")
    return list({ file, strict: true, zstd: false, brotli: false }).catch(damaged);
  const locked = await lockedEntryOf(file).catch(damaged);
  if (locked !== undefined) throw new Error(`"${locked}" has a password`);
}
