import { chmod, lstat, readdir, rm } from "node:fs/promises";
import path from "node:path";

const BLOCK_BYTES = 512;
const ANYONE_MAY_WRITE = 0o222;

/**
 * The disk that a server's folder takes. It follows no link, and leaves out the files of a build, which are read-only
 * hard links that all its servers share.
 */
export async function folderBytes(folder: string, counted = new Set<number>()): Promise<number> {
  let bytes = 0;
  // The game may remove anything meanwhile.
  for (const name of await readdir(folder).catch(() => [])) {
    const file = path.join(folder, name);
    const stats = await lstat(file).catch(() => undefined);
    if (stats?.isDirectory()) bytes += await folderBytes(file, counted);
    else if (stats && stats.nlink > 1) {
      if ((stats.mode & ANYONE_MAY_WRITE) === 0 || counted.has(stats.ino)) continue;
      counted.add(stats.ino);
    }
    bytes += (stats?.blocks ?? 0) * BLOCK_BYTES;
  }
  return bytes;
}

async function unlock(folder: string): Promise<void> {
  await chmod(folder, 0o700);
  for (const entry of await readdir(folder, { withFileTypes: true }))
    if (entry.isDirectory()) await unlock(path.join(folder, entry.name));
}

/** A keeper that is not root must first make writable the folders that the game has made read-only. */
export async function removeFolder(folder: string): Promise<void> {
  const remove = (): Promise<void> => rm(folder, { recursive: true, force: true });
  await remove().catch(async (error: unknown) => {
    if (process.getuid?.() === 0) throw error;
    await unlock(folder);
    await remove();
  });
}
