import { isUtf8 } from "node:buffer";
import { createReadStream } from "node:fs";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { Parser, type ReadEntry } from "tar";
import yauzl from "yauzl";
import { archiveFormat } from "../../../lib/builds/index.js";
import type { Deflate64Zip } from "./deflate64.js";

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
const DOS_FOLDER = 0x10;
const DEFLATE64 = 9;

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

async function zipEntry(entry: yauzl.Entry, read: (entry: yauzl.Entry) => Promise<Readable>): Promise<ArchiveEntry> {
  // Many programs write UTF-8 and do not say so. A name in a code page of DOS is hardly ever valid UTF-8.
  const isPlainUtf8 = isUtf8(entry.fileNameRaw) && entry.fileNameRaw.some((byte) => byte > 0x7f);
  const path = isPlainUtf8 ? entry.fileNameRaw.toString().replaceAll("\\", "/") : entry.fileName;
  const isMarkedFolder = (entry.externalFileAttributes & DOS_FOLDER) !== 0 && entry.uncompressedSize === 0;
  if (path.endsWith("/") || isMarkedFolder) return { path, kind: "folder" };
  if (entry.isEncrypted()) throw new Error(`"${path}" has a password`);
  const mode = entry.externalFileAttributes >>> 16;
  const content = await read(entry);
  if ((mode & TYPE_BITS) === SYMLINK_TYPE && entry.uncompressedSize <= LINK_BYTES_MAX) {
    return { path, kind: "symlink", target: await text(content) };
  }
  // An archive made on Windows has no permissions, and any of its files may be the game.
  return { path, kind: "file", isProgram: mode === 0 || (mode & ANYONE_MAY_RUN) !== 0, content };
}

async function visitZip(file: string, visit: Visit): Promise<void> {
  const zip = await promisify<string, yauzl.Options, yauzl.ZipFile>(yauzl.open)(file, { lazyEntries: true });
  let deflate64: Deflate64Zip | undefined;
  async function read(entry: yauzl.Entry): Promise<Readable> {
    if (entry.compressionMethod !== DEFLATE64)
      return promisify<yauzl.Entry, Readable>(zip.openReadStream.bind(zip))(entry);
    deflate64 ??= await (await import("./deflate64.js")).openDeflate64(file);
    return deflate64.read(entry.relativeOffsetOfLocalHeader);
  }
  await new Promise((resolve, reject) => {
    zip.on("error", reject).on("end", resolve);
    zip.on(
      "entry",
      (entry: yauzl.Entry) =>
        void zipEntry(entry, read)
          .then(visit)
          .then(() => zip.readEntry(), reject),
    );
    zip.readEntry();
  }).finally(() => {
    zip.close();
    return deflate64?.close();
  });
}

/**
 * Visits the entries of a zip, tar or gzipped tar, one at a time. After a failure files may still be open, so
 * the process must exit.
 */
export async function visitArchive(file: string, visit: Visit): Promise<void> {
  return ((await archiveFormat(file)) === "zip" ? visitZip : visitTar)(file, visit);
}
