import { execFileSync } from "node:child_process";
import { chmodSync } from "node:fs";
import { StadionError } from "../../../../protocol/errors.js";
import type { GameUser, HostProfile } from "../../../../protocol/messages/host-keeper.js";
import type { AgentOptions } from "../options.js";

const DEFAULT_USER = "nobody";

type UserOptions = Pick<AgentOptions, "runtime" | "dev" | "gameUser">;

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

/** Throws unless games can be kept from the agent's credential, or the agent was told that they need not be. */
export function checkGameUser({ runtime, dev, gameUser }: UserOptions): void {
  const own = process.getuid?.();
  if (runtime !== "process" || dev) return;
  if (gameUser !== undefined && lookUp(gameUser).uid !== own && own !== 0)
    throw new StadionError("Invalid", `only root can run games as "${gameUser}": start the agent as root`);
  if (own === 0 || gameUser !== undefined) return;
  const problem = "games would run as this agent's user, and could read its credential and each other's files";
  const allow = "give --game-user with the agent's own user if you trust every game with that";
  throw new StadionError("Invalid", `${problem}: start the agent as root, use --runtime container, or ${allow}`);
}

/** Whom games run as. With neither field they are the agent's own user. */
export function chooseGameUser(
  options: UserOptions & { dataDir: string },
): Pick<HostProfile, "user" | "hasServerUsers"> {
  const { runtime, dev, gameUser, dataDir } = options;
  checkGameUser(options);
  if (runtime !== "process" || dev) return {};
  const user = lookUp(gameUser ?? DEFAULT_USER);
  if (user.uid === process.getuid?.()) return {};
  // Games pass through to their own folders. They can list nothing, and every other file is its owner's alone.
  chmodSync(dataDir, 0o711);
  return { user, hasServerUsers: gameUser === undefined };
}
