import { closeSync, fsyncSync, mkdirSync, openSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import path from "node:path";
import { messageOf, StadionError } from "../../../protocol/errors.js";

/** The `code` of an error from the operating system, such as ENOENT. */
export function errorCode(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

/** Readable by the owner alone. A reader, or a crash, finds the old content or the new and never a part. */
export function writePrivateFile(file: string, content: string | Uint8Array): void {
  mkdirSync(path.dirname(file), { recursive: true, mode: 0o700 });
  const draft = `${file}.${process.pid}.draft`;
  const descriptor = openSync(draft, "w", 0o600);
  try {
    writeFileSync(descriptor, content);
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
  renameSync(draft, file);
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
