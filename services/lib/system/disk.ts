import { statfsSync } from "node:fs";
import { mebibytes } from "../../../protocol/words.js";

/** A disk is short below this share of its bytes or inodes, but a large one only below the fixed amounts. */
const FREE_SHARE_MIN = 0.05;
const FREE_BYTES_ENOUGH = 512 * 2 ** 20;
const FREE_INODES_ENOUGH = 10_000;
/** A disk is low with less than this many times what it needs. */
const LOW_FACTOR = 2;

export interface DiskSpace {
  totalBytes: number;
  /** What a user other than root may still write. */
  freeBytes: number;
  /** If it is short: "only 1.2 MiB of 50.0 MiB free". */
  shortage?: string;
  /** It is short, or soon will be. */
  isLow: boolean;
}

/** Of the file system that holds the folder. Undefined if the folder is gone, or its file system does not tell. */
export function diskSpace(folder: string): DiskSpace | undefined {
  try {
    const { bsize, blocks, bavail, files, ffree } = statfsSync(folder);
    const [totalBytes, freeBytes] = [blocks * bsize, bavail * bsize];
    const bytesMin = Math.min(totalBytes * FREE_SHARE_MIN, FREE_BYTES_ENOUGH);
    const inodesMin = Math.min(files * FREE_SHARE_MIN, FREE_INODES_ENOUGH);
    const isLow = freeBytes < bytesMin * LOW_FACTOR || ffree < inodesMin * LOW_FACTOR;
    const space: DiskSpace = { totalBytes, freeBytes, isLow };
    if (freeBytes < bytesMin) {
      space.shortage = `only ${mebibytes(space.freeBytes)} of ${mebibytes(space.totalBytes)} free`;
    } else if (ffree < inodesMin) {
      space.shortage = `only ${ffree} of ${files} inodes free`;
    }
    return blocks > 0 ? space : undefined;
  } catch {
    return undefined;
  }
}

/** A budget that scales with the disk: this share of it, and no more than `bytesMax`. */
export function shareOfDisk(folder: string, share: number, bytesMax: number): number {
  return Math.min(Math.floor((diskSpace(folder)?.totalBytes ?? Infinity) * share), bytesMax);
}
