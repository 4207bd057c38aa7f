import { diskSpace } from "../../../lib/system/disk.js";

export const CHECK_EVERY_BYTES = 256 * 1024;

export type DiskGuard = (bytes: number) => Promise<void>;

/**
 * Gives a function to await before each write to the folder. It asks for room once the disk is low, and throws ENOSPC
 * once it is short, before it is full.
 */
export function diskGuard(folder: string, makeRoom: () => Promise<void>): DiskGuard {
  let unchecked = Infinity;
  return async (bytes) => {
    unchecked += bytes;
    if (unchecked < CHECK_EVERY_BYTES) return;
    unchecked = 0;
    if (!diskSpace(folder)?.isLow) return;
    await makeRoom();
    const shortage = diskSpace(folder)?.shortage;
    if (shortage) throw Object.assign(new Error(`the host's disk was left with ${shortage}`), { code: "ENOSPC" });
  };
}
