import { chmod, link, lstat, mkdir, open, readlink, rm, symlink } from "node:fs/promises";
import path from "node:path";
import { visitArchive, type ArchiveEntry } from "./archive-entries.js";
import { CHECK_EVERY_BYTES, diskGuard } from "./disk-guard.js";
import { ARTIFACT_BYTES_MAX } from "./download.js";

const ARTIFACT_ENTRIES_MAX = 500_000;
/** About what an empty file or a folder takes. */
const ENTRY_BYTES = 4096;
const LINK_HOPS_MAX = 40;

const outside = (name: string): Error => new Error(`"${name}" points outside the archive's folder`);

function placeOf(folder: string, name: string): string {
  if (path.isAbsolute(name) || name.split("/").includes("..")) throw outside(name);
  return path.resolve(folder, name);
}

/** Follows a path as the system would, but one step at a time, so that it cannot leave the folder and come back. */
async function staysInside(folder: string, start: string): Promise<boolean> {
  const reached: string[] = [];
  const ahead = path.relative(folder, start).split("/");
  for (let hops = 0, step = ahead.shift(); step !== undefined; step = ahead.shift()) {
    if (step === "" || step === ".") continue;
    if (step === "..") {
      if (reached.pop() === undefined) return false;
      continue;
    }
    const target = await readlink(path.join(folder, ...reached, step)).catch(() => undefined);
    if (target === undefined) reached.push(step);
    else if (path.isAbsolute(target) || ++hops > LINK_HOPS_MAX) return false;
    else ahead.unshift(...target.split("/"));
  }
  return true;
}

/** Files come out read-only, since every server of the build shares them. Throws for an entry that leads outside. */
export async function unpack(archive: string, folder: string): Promise<void> {
  const symlinks = new Map<string, { name: string; target: string }>();
  const folders = new Set<string>();
  const checkDisk = diskGuard(folder);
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
    try {
      for await (const chunk of content) {
        bytes += chunk.length;
        if (bytes > ARTIFACT_BYTES_MAX) throw new Error(`it holds over ${ARTIFACT_BYTES_MAX / 2 ** 30} GiB`);
        // A chunk that was compressed well may be many megabytes.
        for (let start = 0; start < chunk.length; start += CHECK_EVERY_BYTES) {
          const piece = chunk.subarray(start, start + CHECK_EVERY_BYTES);
          checkDisk(piece.length);
          await file.appendFile(piece);
        }
      }
      await file.chmod(isProgram ? 0o555 : 0o444);
      // The folder is trusted for good once it has its name, also after a power cut.
      await file.datasync();
    } finally {
      await file.close();
    }
  }

  await makeFolder(folder);
  await visitArchive(archive, async (entry) => {
    checkDisk(ENTRY_BYTES);
    if (++entries > ARTIFACT_ENTRIES_MAX) throw new Error(`it has over ${ARTIFACT_ENTRIES_MAX} entries`);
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
}
