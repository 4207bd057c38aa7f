/**
 * What a keeper asks of main.ts for one process. A keeper that outlives an upgrade starts the new main.ts, so only add
 * to these.
 */
import type { GameUser } from "../../../../protocol/messages/host-keeper.js";
import type { ProcessIdentity } from "../../../lib/system/index.js";

export interface PlannedMount {
  /** The volume on the host, and the path inside it. */
  root: string;
  subPath: string;
  mountPath: string;
  readOnly: boolean;
  /** Where it appears in any case: in `stage`, or inside an earlier mount's place there. */
  staged: string;
  /** False if it is to appear at `staged` alone. */
  isAtMountPath: boolean;
  /** A hostPath may not lead into a hidden folder, where other volumes lie. */
  isHostPath: boolean;
  /** Whether it shows what the host mounts inside it later. */
  followsHost: boolean;
  /** What this user owns on the disk is the game's, and what the game writes belongs to this user on the disk. */
  storedAs?: GameUser;
  /** Whether to fail if the file system cannot do that. */
  needsStoredAs?: boolean;
}

export interface FileSystemPlan {
  /** The server's folder, which stays visible whatever is hidden around it. */
  folder: string;
  /** An empty folder in it. */
  stage: string;
  /** Folders that look empty. */
  hidden: string[];
  /** A folder above the server's that its user may not enter. It shows only the way to the server's folder. */
  closed?: string;
  /** Such folders above its mount paths, such as /root. They show only the way to those. */
  closedToMounts?: string[];
  readOnly: string[];
  /** Files to show in place of the host's. */
  replaced: { source: string; target: string }[];
  /** The server's own /tmp, and who besides servers' own users has left there what it is not to see. */
  temporary?: { folder: string; gameUid: number };
  /** Outer ones first. */
  mounts: PlannedMount[];
  readOnlyRoot: boolean;
}

export interface Identity extends GameUser {
  groups: number[];
}

export interface ConfinePlan {
  /** Empty: only try the rest. */
  argv: string[];
  env: Record<string, string>;
  cwd: string;
  user?: Identity;
  noNewPrivileges?: boolean;
  /** Capabilities by number: those that it can never have, and those that it has though it is not root. */
  dropped?: number[];
  added?: number[];
  /** A process whose mount namespace is to be shared. `fileSystem` is then only for when that one has ended. */
  beside?: ProcessIdentity;
  fileSystem?: FileSystemPlan;
  /** The files by which it joins its cgroup. */
  cgroups?: string[];
}

/** Said just before the program is run. Without it, an exit of what sets the program up would pass for the program's. */
export const SET_UP = "\n";

/** The rest of the answer, if there is any. A process that has become the program says no more. */
export interface ConfineFailure {
  message: string;
  /** Set if it was the program itself that could not be run. */
  code?: string;
}

export const PLAN_DESCRIPTOR = 3;
