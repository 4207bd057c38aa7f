import { execFileSync } from "node:child_process";
import { chmodSync, statSync } from "node:fs";
import path from "node:path";
import { StadionError } from "../../../../protocol/errors.js";
import type { GameUser } from "../../../../protocol/messages/host-keeper.js";
import type { Logger } from "../../../lib/log/index.js";

const DEFAULT_USER = "nobody";
const OTHERS_MAY_ENTER = 0o001;

function lookUp(name: string): GameUser {
  try {
    const id = (flag: string): number => Number(execFileSync("id", [flag, "--", name], { stdio: "pipe" }).toString());
    return { uid: id("-u"), gid: id("-g") };
  } catch (error) {
    throw new StadionError("Invalid", `games cannot run as "${name}": create that user, or give --game-user another`, {
      cause: error,
    });
  }
}

function closedFolderAbove(folder: string): string | undefined {
  if ((statSync(folder).mode & OTHERS_MAY_ENTER) === 0) return folder;
  return path.dirname(folder) === folder ? undefined : closedFolderAbove(path.dirname(folder));
}

/** Whom games run as, or undefined for the agent's own user. Only root may switch. */
export function chooseGameUser(wanted: string | undefined, dataDir: string, log: Logger): GameUser | undefined {
  const own = process.getuid?.();
  if (own !== 0 && wanted === undefined) return undefined;
  const name = wanted ?? DEFAULT_USER;
  const user = lookUp(name);
  if (user.uid === own) return undefined;
  if (own !== 0) throw new StadionError("Invalid", `only root can run games as "${name}": start the agent as root`);
  // Games pass through to their own folders. They can list nothing, and every other file is its owner's alone.
  chmodSync(dataDir, 0o711);
  const closed = closedFolderAbove(dataDir);
  if (closed) {
    const remedy = `run \`chmod o+x ${closed}\`, or use a data folder such as /var/lib/stadion`;
    log.warn(`games run as "${name}", who may not enter ${closed}, so they cannot reach their volumes: ${remedy}`);
  }
  return user;
}
