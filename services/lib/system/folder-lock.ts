import { existsSync, linkSync, readdirSync, rmSync } from "node:fs";
import path from "node:path";
import { errorCode, readJsonFile, writeJsonFile } from "./files.js";
import { identify, isRunning, type ProcessIdentity } from "./processes.js";

/**
 * Takes the folder for this process's lifetime, or gives the process that has it.
 *
 * Locks are numbered files. A process takes over from a dead holder by creating the next number, which only one
 * process can do. Two could both remove the old lock.
 */
export function lockFolder(folder: string): ProcessIdentity | undefined {
  const locks = path.join(folder, "locks");
  const at = (name: string | number): string => path.join(locks, String(name));
  const numbers = (): number[] => readdirSync(locks).map(Number).filter(Number.isInteger);
  const claim = at(`claim-${process.pid}`);
  writeJsonFile(claim, identify(process.pid));
  try {
    for (;;) {
      const last = Math.max(0, ...numbers());
      const holder = readJsonFile<ProcessIdentity>(at(last));
      if (holder && isRunning(holder)) return holder;
      try {
        linkSync(claim, at(last + 1));
      } catch (error) {
        if (errorCode(error) === "EEXIST") continue;
        throw error;
      }
      // A slow process may have created a number that a later holder had already removed.
      if (Math.max(...numbers()) > last + 1) continue;
      for (const number of numbers()) if (number <= last) rmSync(at(number), { force: true });
      return undefined;
    }
  } finally {
    rmSync(claim, { force: true });
  }
}

/** False once this process's lock has been removed from the folder. */
export function holdsFolder(folder: string): boolean {
  const locks = path.join(folder, "locks");
  const names = existsSync(locks) ? readdirSync(locks).filter((name) => Number.isInteger(Number(name))) : [];
  return names.some((name) => readJsonFile<ProcessIdentity>(path.join(locks, name))?.pid === process.pid);
}
