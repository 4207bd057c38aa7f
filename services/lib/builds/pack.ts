/**
 * A folder as a tar whose bytes depend only on names, contents, links and which files may be run. It is not compressed,
 * because zlib's output differs between versions and processors. `tar.create` would record order, modes and hard links.
 */
import { createReadStream } from "node:fs";
import { lstat, readdir, readlink } from "node:fs/promises";
import path from "node:path";
import { Header, Pax, type HeaderData } from "tar";
import { BUILD_ENTRIES_MAX } from "../../../protocol/builds.js";
import { staysInside } from "./links.js";

const BLOCK_BYTES = 512;
const END_BYTES = 2 * BLOCK_BYTES;
const ANYONE_MAY_RUN = 0o111;

export interface Archive {
  bytes: number;
  /** From the start, each time that it is called. */
  read(): AsyncIterable<Buffer>;
}

type Entry = HeaderData & { path: string; size: number };

const paddingOf = (bytes: number): number => (BLOCK_BYTES - (bytes % BLOCK_BYTES)) % BLOCK_BYTES;

async function* entriesOf(root: string, folder: string): AsyncGenerator<Entry> {
  for (const name of (await readdir(path.join(root, folder))).sort()) {
    const [inside, file] = [folder + name, path.join(root, folder, name)];
    const stats = await lstat(file);
    if (stats.isDirectory()) {
      yield { path: `${inside}/`, type: "Directory", mode: 0o755, size: 0 };
      yield* entriesOf(root, `${inside}/`);
    } else if (stats.isFile()) {
      yield { path: inside, type: "File", mode: stats.mode & ANYONE_MAY_RUN ? 0o755 : 0o644, size: stats.size };
    } else if (!stats.isSymbolicLink()) {
      throw new Error(`"${inside}" is not a file, a folder or a link`);
    } else if (await staysInside(root, file)) {
      yield { path: inside, type: "SymbolicLink", mode: 0o777, size: 0, linkpath: await readlink(file) };
    } else throw new Error(`the link "${inside}" is absolute, or points outside the folder`);
  }
}

function headerOf(entry: Entry): Buffer {
  const block = Buffer.alloc(BLOCK_BYTES);
  const needsPax = new Header({ ...entry, uid: 0, gid: 0, mtime: new Date(0) }).encode(block);
  const { path, linkpath, size } = entry;
  return needsPax ? Buffer.concat([new Pax({ path, linkpath, size }).encode(), block]) : block;
}

async function* contentOf(root: string, entry: Entry): AsyncGenerator<Buffer> {
  let bytes = 0;
  for await (const chunk of createReadStream(path.join(root, entry.path)) as AsyncIterable<Buffer>) {
    if ((bytes += chunk.length) > entry.size) break;
    yield chunk;
  }
  if (bytes !== entry.size) throw new Error(`"${entry.path}" changed while it was read`);
  if (paddingOf(bytes) > 0) yield Buffer.alloc(paddingOf(bytes));
}

/** Lists the folder now, and reads its files only when the archive is read. */
export async function packFolder(root: string): Promise<Archive> {
  const entries: Entry[] = [];
  let bytes = END_BYTES;
  for await (const entry of entriesOf(root, "")) {
    if (entries.push(entry) > BUILD_ENTRIES_MAX) throw new Error(`it has over ${BUILD_ENTRIES_MAX} entries`);
    bytes += headerOf(entry).length + entry.size + paddingOf(entry.size);
  }
  if (!entries.some(({ type }) => type === "File")) throw new Error("it has no file");
  async function* read(): AsyncGenerator<Buffer> {
    for (const entry of entries) {
      yield headerOf(entry);
      if (entry.type === "File") yield* contentOf(root, entry);
    }
    yield Buffer.alloc(END_BYTES);
  }
  return { bytes, read };
}
