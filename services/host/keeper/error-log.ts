import { fstatSync, ftruncateSync, writeSync } from "node:fs";

const STANDARD_ERROR = 2;
const FILE_BYTES_MAX = 256 * 1024;
/** A failure that lasts, such as a full disk, is logged this often. */
const REPEAT_AFTER_MS = 60_000;

const loggedAt = new Map<string, number>();

/** The keeper's standard error is a file in its folder. It writes there only what it could not tell an agent. */
export function logError(doing: string, error: unknown): void {
  if (performance.now() < (loggedAt.get(doing) ?? -Infinity) + REPEAT_AFTER_MS) return;
  const err = error instanceof Error ? error.stack : String(error);
  const line = JSON.stringify({ time: Date.now(), pid: process.pid, msg: `could not ${doing}`, err });
  try {
    if (fstatSync(STANDARD_ERROR).size > FILE_BYTES_MAX) ftruncateSync(STANDARD_ERROR);
    writeSync(STANDARD_ERROR, `${line}\n`);
    loggedAt.set(doing, performance.now());
  } catch {
    // The log's own disk is full. Through `console`, this failure would be thrown later, and be logged in its turn.
  }
}

/** For work whose failure, such as a full disk, must not end the keeper. */
export function attempt<Result>(doing: string, work: () => Result): Result | undefined {
  try {
    return work();
  } catch (error) {
    logError(doing, error);
    return undefined;
  }
}
