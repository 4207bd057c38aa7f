import {
  closeSync,
  existsSync,
  fsyncSync,
  mkdirSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import path from "node:path";
import { messageOf, StadionError } from "../../../protocol/errors.js";

/** The `code` of an error from the operating system, such as ENOENT. */
export function errorCode(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

const DISK_PROBLEMS: Record<string, string> = {
  ENOSPC: "its disk is full: free some space",
  EDQUOT: "this user's disk quota is used up: free some space",
  EROFS: "its disk is read-only",
  EIO: "its disk reports errors",
};

/** What is wrong with the disk, if that caused the error. */
export function diskProblem(error: unknown): string | undefined {
  return DISK_PROBLEMS[errorCode(error) ?? ""] ?? (error instanceof Error ? diskProblem(error.cause) : undefined);
}

/** Names the file, which the system's own error about a write does not. */
export function writeError(file: string, cause: unknown): StadionError {
  const problem = diskProblem(cause);
  return new StadionError(problem ? "Unavailable" : "Invalid", `cannot write ${file}: ${problem ?? messageOf(cause)}`, {
    cause,
  });
}

/**
 * Readable by the owner alone. A reader, or a crash, finds the old content or the new and never a part. Without
 * `sync` that holds for a killed process, but not for a power cut. A failure leaves the old content and no draft.
 */
export function writePrivateFile(file: string, content: string | Uint8Array, { sync = true } = {}): void {
  const draft = `${file}.${process.pid}.draft`;
  try {
    mkdirSync(path.dirname(file), { recursive: true, mode: 0o700 });
    const descriptor = openSync(draft, "w", 0o600);
    try {
      writeFileSync(descriptor, content);
      if (sync) fsyncSync(descriptor);
    } finally {
      closeSync(descriptor);
    }
    renameSync(draft, file);
  } catch (error) {
    if (existsSync(draft)) rmSync(draft);
    throw writeError(file, error);
  }
}

/** Makes the folder unless it exists. A new one tells git to ignore it, as it is often made inside a repository. */
export function makeSecretFolder(folder: string): void {
  if (mkdirSync(folder, { recursive: true, mode: 0o700 })) writePrivateFile(path.join(folder, ".gitignore"), "*\n");
}

export function writeJsonFile(file: string, value: unknown): void {
  writePrivateFile(file, `${JSON.stringify(value, null, 2)}\n`);
}

/** Undefined if there is no such file. */
export function readJsonFile<Content>(file: string): Content | undefined {
  try {
    return JSON.parse(new TextDecoder().decode(readFileSync(file))) as Content;
  } catch (error) {
    if (errorCode(error) === "ENOENT") return undefined;
    // The parser's own message quotes the file, which may hold a secret.
    const reason = error instanceof SyntaxError ? "it is not valid JSON" : messageOf(error);
    throw new StadionError("Invalid", `cannot read ${file}: ${reason}`);
  }
}
