import { chmodSync, mkdirSync } from "node:fs";
import { messageOf, StadionError } from "../../../protocol/errors.js";
import type { GameUser, HostCgroups, OfferedClaim } from "../../../protocol/messages/host-keeper.js";
import { ANY_CLAIM } from "../../../protocol/resources/pod-support-files.js";
import type { HostAbilities } from "../../../protocol/resources/pod-support.js";
import { GIVE_CGROUPS } from "../../../protocol/words.js";
import { tryConfining } from "../keeper/index.js";
import type { AgentOptions } from "./options.js";

const nameOf = ({ namespace, name }: OfferedClaim): string => (namespace ? `${namespace}/${name}` : name);

export function createClaims({ claims = [], runtime }: AgentOptions): void {
  for (const claim of claims) {
    try {
      // An image's user is not known.
      if (mkdirSync(claim.path, { recursive: true }) && runtime === "container") chmodSync(claim.path, 0o777);
    } catch (error) {
      const problem = `--claim ${nameOf(claim)} cannot have the folder ${claim.path} (${messageOf(error)})`;
      throw new StadionError("Invalid", `${problem}: give a folder that exists, or that the agent may make`, {
        cause: error,
      });
    }
  }
}

/** Tries it, since root in a container, or on an old Linux, may not. */
async function findConfinement({ dataDir, log }: AgentOptions, isRoot: boolean): Promise<HostAbilities["confines"]> {
  const fileSystem = {
    folder: dataDir,
    stage: dataDir,
    hidden: [],
    readOnly: [],
    replaced: [],
    mounts: [],
    readOnlyRoot: true,
  };
  const problem = await tryConfining(isRoot ? { fileSystem } : { noNewPrivileges: true });
  if (!problem) return isRoot ? "files" : "privileges";
  if (!isRoot) return undefined;
  log.warn(
    { problem },
    "games get no mount namespace, which needs Linux 5.12 and CAP_SYS_ADMIN: templates that need one are refused",
  );
  return (await tryConfining({ noNewPrivileges: true })) ? undefined : "privileges";
}

const REASON_LENGTH_MAX = 500;

function cgroupAbilities({ log, dev }: AgentOptions, cgroups: HostCgroups | string): Partial<HostAbilities> {
  if (typeof cgroups !== "string") return { cgroups: cgroups.base.version };
  // On a laptop it is the usual case, and `why` tells whoever has set a limit.
  if (!dev)
    log.warn(
      { problem: cgroups },
      `games get no cgroups, so CPU limits and requests are not enforced. ${GIVE_CGROUPS}`,
    );
  return { whyNoCgroups: cgroups.slice(0, REASON_LENGTH_MAX) };
}

/** `user` is whom games run as, unless that is the agent's own. */
export async function findAbilities(
  options: AgentOptions,
  user: GameUser | undefined,
  cgroups?: HostCgroups | string,
): Promise<HostAbilities> {
  const { runtime, claims = [], claimsFolder } = options;
  const offered = [...claims.map(nameOf), ...(claimsFolder ? [ANY_CLAIM] : [])];
  const abilities = {
    runtime,
    ...(cgroups && cgroupAbilities(options, cgroups)),
    ...(offered.length > 0 && { claims: offered }),
  };
  if (runtime !== "process") return abilities;
  const [uid = -1, gid = -1] = [process.getuid?.(), process.getgid?.()];
  const confines = await findConfinement(options, uid === 0);
  if (uid === 0) return { ...abilities, confines, gamesAreRoot: !user };
  return { ...abilities, confines, onlyUser: { uid, groups: [...new Set([gid, ...(process.getgroups?.() ?? [])])] } };
}
