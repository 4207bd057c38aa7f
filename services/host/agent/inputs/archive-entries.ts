import { createReadStream } from "node:fs";
import { open } from "node:fs/promises";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { Parser, type ReadEntry } from "tar";
import yauzl from "yauzl";

export type ArchiveEntry = { path: string } & (
  | { kind: "folder" }
  | { kind: "file"; isProgram: boolean; content: AsyncIterable<Buffer> }
  | { kind: "symlink" | "hardlink"; target: string }
  | { kind: "special" }
);
type Visit = (entry: ArchiveEntry) => Promise<void>;

const ANYONE_MAY_RUN = 0o111;
const [TYPE_BITS, SYMLINK_TYPE] = [0o170000, 0o120000];
const LINK_BYTES_MAX = 4096;
/** By their first bytes. */
const UNSUPPORTED = { zstd: "\x28\xb5\x2f\xfd", xz: "\xfd7zXZ", bzip2: "BZh91AY&", "7-Zip": "7z\xbc\xaf" };

function tarEntry(entry: ReadEntry): ArchiveEntry {
  const { path, type, mode = 0, linkpath: target = "" } = entry;
  if (type === "Directory") return { path, kind: "folder" };
  if (type === "SymbolicLink" || type === "Link")
    return { path, kind: type === "Link" ? "hardlink" : "symlink", target };
  if (type !== "File" && type !== "OldFile" && type !== "ContiguousFile") return { path, kind: "special" };
  return { path, kind: "file", isProgram: (mode & ANYONE_MAY_RUN) !== 0, content: entry };
}

function visitTar(file: string, visit: Visit): Promise<void> {
  let visited: Promise<void> = Promise.resolve();
  return new Promise((resolve, reject) => {
    const parser = new Parser({ strict: true, zstd: false, brotli: false });
    parser.on("entry", (entry: ReadEntry) => {
      visited = visited.then(async () => {
        await visit(tarEntry(entry));
        entry.resume();
      });
      visited.catch(reject);
    });
    parser.on("ignoredEntry", ({ path }: ReadEntry) =>
      reject(new Error(`"${path}" is of a kind that is not supported`)),
    );
    parser.on("error", reject).on("end", () => resolve(visited));
    createReadStream(file).on("error", reject).pipe(parser);
  });
}

async function zipEntry(zip: yauzl.ZipFile, entry: yauzl.Entry): Promise<ArchiveEntry> {
  const path = entry.fileName;
  if (path.endsWith("/")) return { path, kind: "folder" };
  const mode = entry.externalFileAttributes >>> 16;
  const content = await promisify<yauzl.Entry, Readable>(zip.openReadStream.bind(zip))(entry);
  if ((mode & TYPE_BITS) === SYMLINK_TYPE && entry.uncompressedSize <= LINK_BYTES_MAX) {
    return { path, kind: "symlink", target: await text(content) };
  }
  // An archive made on Windows has no permissions, and any of its files may be the game.
  return { path, kind: "file", isProgram: mode === 0 || (mode & ANYONE_MAY_RUN) !== 0, content };
}

async function visitZip(file: string, visit: Visit): Promise<void> {
  const zip = await promisify<string, yauzl.Options, yauzl.ZipFile>(yauzl.open)(file, { lazyEntries: true });
  await new Promise((resolve, reject) => {
    zip.on("error", reject).on("end", resolve);
    zip.on(
      "entry",
      (entry: yauzl.Entry) =>
        void zipEntry(zip, entry)
          .then(visit)
          .then(() => zip.readEntry(), reject),
    );
    zip.readEntry();
  }).finally(() => zip.close());
}

/**
 * Visits the entries of a zip, tar or gzipped tar, one at a time. The content tells which it is, not the name. After a
 * failure files may still be open, so the process must exit.
 */
export async function visitArchive(file: string, visit: Visit): Promise<void> {
  const handle = await open(file);
  const { buffer } = await handle.read(Buffer.alloc(8), 0, 8, 0).finally(() => handle.close());
  const startsWith = (magic: string): boolean => buffer.toString("latin1").startsWith(magic);
  const [format] = Object.entries(UNSUPPORTED).find(([, magic]) => startsWith(magic)) ?? [];
  if (format) throw new Error(`it is compressed with ${format}, which is not supported`);
  return (startsWith("PK\x03\x04") ? visitZip : visitTar)(file, visit);
}
