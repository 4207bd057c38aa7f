import { linkSync, readdirSync, rmSync } from "node:fs";
import path from "node:path";
import { errorCode, readJsonFile, writeJsonFile } from "./files.js";
import { identify, isRunning, type ProcessIdentity } from "./processes.js";

/**
 * Takes the folder for this process's lifetime, or gives the process that has it.
 *
 * A dead holder's lock is not removed, which two newcomers could both do; it is succeeded by the next number, which
 * only one of them can create.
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
      // A newcomer that was slow may have created a number that a later holder had already cleared away.
      if (Math.max(...numbers()) > last + 1) continue;
      for (const number of numbers()) if (number <= last) rmSync(at(number), { force: true });
      return undefined;
    }
  } finally {
    rmSync(claim, { force: true });
  }
}
