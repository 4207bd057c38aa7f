import { diskSpace } from "../../../lib/system/disk.js";

export const CHECK_EVERY_BYTES = 256 * 1024;

/** Gives a function to call before each write to the folder. It throws ENOSPC once the disk is short, before it is full. */
export function diskGuard(folder: string): (bytes: number) => void {
  let unchecked = Infinity;
  return (bytes) => {
    unchecked += bytes;
    if (unchecked < CHECK_EVERY_BYTES) return;
    unchecked = 0;
    const shortage = diskSpace(folder)?.shortage;
    if (shortage) throw Object.assign(new Error(`the host's disk was left with ${shortage}`), { code: "ENOSPC" });
  };
}
