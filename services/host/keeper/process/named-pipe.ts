import { execFile } from "node:child_process";
import { chownSync, closeSync, openSync, rmSync } from "node:fs";
import { promisify } from "node:util";
import type { GameUser } from "../../../../protocol/messages/host-keeper.js";

export async function makeNamedPipe(file: string, owner: GameUser | undefined): Promise<void> {
  // A keeper that died here may have left one.
  rmSync(file, { force: true });
  await promisify(execFile)("mkfifo", ["-m", "600", file], { env: { PATH: `${process.env.PATH}:/usr/bin:/bin` } });
  // Opening /dev/stdout or /dev/stdin checks the pipe's own permissions.
  if (owner) chownSync(file, owner.uid, owner.gid);
}

/** Calls `start` with an input that stays silent. Its reader is its writer too, so it outlasts the keeper. */
export async function withEndlessInput<Started>(
  file: string,
  owner: GameUser | undefined,
  start: (descriptor: number) => Promise<Started>,
): Promise<Started> {
  const descriptor = await makeNamedPipe(file, owner)
    .then(() => openSync(file, "r+"))
    .finally(() => rmSync(file, { force: true }));
  return start(descriptor).finally(() => closeSync(descriptor));
}
