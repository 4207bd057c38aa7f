import { chmod, link, lstat, mkdir, open, readdir, rm, symlink } from "node:fs/promises";
import path from "node:path";
import { BUILD_BYTES_MAX, BUILD_ENTRIES_MAX } from "../../../../protocol/builds.js";
import { staysInside } from "../../../lib/builds/index.js";
import { visitArchive, type ArchiveEntry } from "./archive-entries.js";
import { CHECK_EVERY_BYTES, diskGuard } from "./disk-guard.js";

/** About what an empty file or a folder takes. */
const ENTRY_BYTES = 4096;
/** Archives from Windows, and those of many CI services, give programs the mode of any other file. */
const PROGRAM_STARTS = ["\x7fELF", "#!"];
const PROGRAM_START_BYTES = 4;
/** What macOS adds to an archive beside its folder. */
const OF_MACOS = /^(__MACOSX|\.DS_Store|\._.*)$/;

const outside = (name: string): Error => new Error(`"${name}" points outside the archive's folder`);

function placeOf(folder: string, name: string): string {
  if (path.isAbsolute(name) || name.split("/").includes("..")) throw outside(name);
  return path.resolve(folder, name);
}

/** The one folder that holds everything, unless a link leaves it: it may become the root of a working folder. */
async function topFolderOf(folder: string, links: Iterable<string>): Promise<string | undefined> {
  const [only, ...others] = (await readdir(folder, { withFileTypes: true })).filter(({ name }) => !OF_MACOS.test(name));
  if (!only?.isDirectory() || others.length > 0) return undefined;
  for (const place of links) if (!(await staysInside(path.join(folder, only.name), place))) return undefined;
  return only.name;
}

/** Files come out read-only, since every server of the build shares them. Throws for an entry that leads outside. */
export async function unpack(
  archive: string,
  folder: string,
  makeRoom: () => Promise<void>,
): Promise<{ topFolder?: string }> {
  const symlinks = new Map<string, { name: string; target: string }>();
  const folders = new Set<string>();
  const checkDisk = diskGuard(folder, makeRoom);
  let [entries, bytes] = [0, 0];

  async function makeFolder(place: string): Promise<void> {
    if (folders.has(place)) return;
    if (place !== folder) await makeFolder(path.dirname(place));
    await mkdir(place, { recursive: true });
    await chmod(place, 0o755);
    folders.add(place);
  }

  async function write(place: string, { content, isProgram }: Extract<ArchiveEntry, { kind: "file" }>): Promise<void> {
    const file = await open(place, "wx");
    let head = "";
    try {
      for await (const chunk of content) {
        if (head.length < PROGRAM_START_BYTES) head += chunk.toString("latin1", 0, PROGRAM_START_BYTES);
        bytes += chunk.length;
        if (bytes > BUILD_BYTES_MAX) throw new Error(`it holds over ${BUILD_BYTES_MAX / 2 ** 30} GiB`);
        // A chunk that was compressed well may be many megabytes.
        for (let start = 0; start < chunk.length; start += CHECK_EVERY_BYTES) {
          const piece = chunk.subarray(start, start + CHECK_EVERY_BYTES);
          await checkDisk(piece.length);
          await file.appendFile(piece);
        }
      }
      await file.chmod(isProgram || PROGRAM_STARTS.some((start) => head.startsWith(start)) ? 0o555 : 0o444);
      // The folder is trusted for good once it has its name, also after a power cut.
      await file.datasync();
    } finally {
      await file.close();
    }
  }

  await makeFolder(folder);
  await visitArchive(archive, async (entry) => {
    await checkDisk(ENTRY_BYTES);
    if (++entries > BUILD_ENTRIES_MAX) throw new Error(`it has over ${BUILD_ENTRIES_MAX} entries`);
    const place = placeOf(folder, entry.path);
    if (entry.kind === "folder") return makeFolder(place);
    if (entry.kind === "special" || place === folder)
      throw new Error(`"${entry.path}" is not a file, a folder or a link`);
    await makeFolder(path.dirname(place));
    await rm(place, { force: true });
    if (entry.kind === "file") await write(place, entry);
    else if (entry.kind === "hardlink") await link(placeOf(folder, entry.target), place);
    else symlinks.set(place, { name: entry.path, target: entry.target });
  });
  if (entries === 0) throw new Error("it is empty");

  // Links are made last, and only in real folders, so nothing is ever written through one.
  for (const [place, { name, target }] of symlinks) {
    if (await lstat(place).catch(() => undefined)) throw new Error(`"${name}" is both a link and a folder or file`);
    await symlink(target, place);
  }
  for (const [place, { name }] of symlinks) if (!(await staysInside(folder, place))) throw outside(name);
  return { topFolder: await topFolderOf(folder, symlinks.keys()) };
}
