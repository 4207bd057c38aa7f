import { createWriteStream, renameSync, rmSync, statSync } from "node:fs";
import path from "node:path";
import { pipeline } from "node:stream/promises";
import { StadionError } from "../../../protocol/errors.js";
import { counted } from "../../../protocol/words.js";
import { connect, UnreachableError } from "../../lib/api-client/api.js";
import { errorCode, writeError } from "../../lib/system/files.js";
import { print } from "../../lib/terminal/terminal.js";
import type { ClientOptions } from "./options.js";
import { isData, printData } from "./output.js";
import { withServerOrMatch } from "./servers.js";
import { pathOf } from "./targets.js";

export interface CopyOptions extends ClientOptions {
  container?: string;
}

function fileFor(destination: string, source: string): string {
  const isFolder = destination.endsWith("/") || statSync(destination, { throwIfNoEntry: false })?.isDirectory();
  return isFolder ? path.join(destination, path.basename(source)) : destination;
}

export async function copy(source: string, destination: string, options: CopyOptions): Promise<void> {
  const [, owner, file] = /^([^:]+):(.+)$/s.exec(source) ?? [];
  if (!owner || !file) {
    const remedy =
      'write NAME:PATH, as in "arena-x7k2p-9qmzt:crash.dmp". Files are only copied from a game, never to one';
    throw new StadionError("Invalid", `"${source}" does not name a game's file: ${remedy}`);
  }
  const api = await connect(options);
  const query = { path: file, container: options.container };
  const content = await withServerOrMatch(api, [owner], ({ kind, name }) =>
    api.stream(pathOf(kind, api.namespace, name, "file"), { query }),
  );
  const target = destination === "-" ? undefined : fileFor(destination, file);
  // A copy that fails leaves neither a part nor a hole where an older file was. A device or a pipe is written as it is.
  const isSpecial = target && statSync(target, { throwIfNoEntry: false })?.isFile() === false;
  const draft = target && !isSpecial ? `${target}.${process.pid}.part` : undefined;
  const removeDraft = (): void => void (draft && rmSync(draft, { force: true }));
  for (const [signal, code] of [
    ["SIGINT", 130],
    ["SIGTERM", 143],
  ] as const)
    process.once(signal, () => process.exit(code));
  process.once("exit", removeDraft);
  try {
    await pipeline(content, target ? createWriteStream(draft ?? target, { mode: 0o600 }) : process.stdout);
    if (draft && target) renameSync(draft, target);
  } catch (error) {
    if (errorCode(error) !== "ECONNRESET") throw writeError(target ?? "standard output", error);
    throw new UnreachableError(
      `the copy of ${file} broke off: it shrank, or its host or the gateway went away. Try again.`,
    );
  }
  if (!target) return;
  const bytes = Number(content.headers["content-length"]);
  if (isData(options.output)) printData({ name: owner, path: file, bytes, destination: target }, options.output);
  else print(`${target}: ${counted(bytes, "byte")}`);
}
