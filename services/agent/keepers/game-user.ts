import { execFileSync } from "node:child_process";
import { chmodSync, statSync } from "node:fs";
import path from "node:path";
import { StadionError } from "../../../protocol/errors.js";
import type { GameUser } from "../../../protocol/messages/host-keeper.js";

const DEFAULT_USER = "nobody";
const OTHERS_MAY_ENTER = 0o001;

function lookUp(name: string): GameUser {
  try {
    const id = (flag: string): number => Number(execFileSync("id", [flag, "--", name], { stdio: "pipe" }).toString());
    return { uid: id("-u"), gid: id("-g") };
  } catch (error) {
    throw new StadionError("Invalid", `games cannot run as "${name}": create that user, or name another`, {
      cause: error,
    });
  }
}

function checkReachable(folder: string, name: string): void {
  if ((statSync(folder).mode & OTHERS_MAY_ENTER) === 0) {
    const remedy = `run \`chmod o+x ${folder}\`, or use a data folder such as /var/lib/stadion`;
    throw new StadionError("Invalid", `games run as "${name}", who may not enter ${folder}: ${remedy}`);
  }
  if (path.dirname(folder) !== folder) checkReachable(path.dirname(folder), name);
}

/** Whom games run as, or undefined for the agent's own user. Only root may switch. */
export function chooseGameUser(wanted: string | undefined, dataDir: string): GameUser | undefined {
  const own = process.getuid?.();
  if (own !== 0 && wanted === undefined) return undefined;
  const name = wanted ?? DEFAULT_USER;
  const user = lookUp(name);
  if (user.uid === own) return undefined;
  if (own !== 0) throw new StadionError("Invalid", `only root can run games as "${name}": start the agent as root`);
  // Games pass through to their own folders. They can list nothing, and every other file is its owner's alone.
  chmodSync(dataDir, 0o711);
  checkReachable(dataDir, name);
  return user;
}
