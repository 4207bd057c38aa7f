/** A file that holds room on the host's disk, so that an agent and a keeper can still start when the rest is full. */
import { randomBytes } from "node:crypto";
import { existsSync, statSync, truncateSync } from "node:fs";
import path from "node:path";
import { diskSpace, shareOfDisk, writePrivateFile } from "../../lib/system/index.js";

const RESERVE_DISK_SHARE = 0.01;
const RESERVE_BYTES_MAX = 4 * 2 ** 20;
/** Enough for the few small files that an agent or a keeper writes as it starts. */
const START_BYTES = 64 * 1024;

const reserveFile = (dataDir: string): string => path.join(dataDir, "reserve");
const reserveBytes = (dataDir: string): number => shareOfDisk(dataDir, RESERVE_DISK_SHARE, RESERVE_BYTES_MAX);

/** Call while the disk has room. The bytes are random, since some file systems compress. */
export function keepReserve(dataDir: string): void {
  const file = reserveFile(dataDir);
  const bytes = reserveBytes(dataDir);
  if (statSync(file, { throwIfNoEntry: false })?.size !== bytes)
    writePrivateFile(file, randomBytes(bytes), { sync: false });
}

/** Call before writing what a process cannot start without. It frees a part, and leaves the rest for later starts. */
export function useReserveIfFull(dataDir: string): void {
  const file = reserveFile(dataDir);
  if (!existsSync(file) || (diskSpace(dataDir)?.freeBytes ?? Infinity) > START_BYTES) return;
  truncateSync(file, Math.max(0, statSync(file).size - START_BYTES));
}
