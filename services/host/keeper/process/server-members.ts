/** Tells one server's processes and sockets from all others on the host. */
import type { PodContext } from "../launcher.js";
import type { Caller } from "../sdk/callers.js";
import { hasVariable, holdsSocket, liveProcesses } from "./process-table.js";
import { SERVER_VARIABLE } from "./server-processes.js";
import { hasId, type ServerUsers } from "./server-users.js";

export interface Membership {
  readonly users: ServerUsers;
  /** The process groups of its containers and hooks. */
  groups(): number[];
  /** Whether the server's id is still its own. After a reboot, another server may have got its port. */
  holdsId(): boolean;
  readonly cgroups?: { pids(): number[] };
}

export class ServerMembers {
  constructor(
    private readonly context: PodContext,
    private readonly pod: Membership,
  ) {}

  /** Those in its cgroups. Without any, those that bear its id or its variable, in its process groups or not. */
  marked(): number[] {
    const { users, cgroups } = this.pod;
    if (cgroups) return cgroups.pids();
    const isById = this.pod.holdsId() && users.main() !== undefined;
    const isMarked = (pid: number): boolean =>
      (isById && hasId(pid, users.id)) || hasVariable(pid, SERVER_VARIABLE, this.context.folder);
    return liveProcesses().flatMap(({ pid }) => (isMarked(pid) ? pid : []));
  }

  /** Where the keeper may not look at a process's files, the socket's user is all that there is to go by. */
  hold({ uid, inode }: Caller): boolean {
    const { users } = this.pod;
    if (uid === users.id) return true;
    const holds = (pid: number): boolean => holdsSocket(pid, inode) ?? users.all().some((user) => user?.uid === uid);
    const groups = this.pod.groups();
    if (groups.some(holds)) return true;
    if (this.pod.cgroups) return this.marked().some(holds);
    const isInGroup = liveProcesses({ fresh: true }).some(({ pid, group }) => groups.includes(group) && holds(pid));
    return isInGroup || this.marked().some(holds);
  }

  /** A stranger is known by its user alone, so that its calls cannot keep the keeper searching. */
  areCalling(caller: Caller): boolean {
    // A server that was taken over without its files may still be the user of an earlier release.
    const users = [this.context.host.user, ...this.pod.users.all()];
    return users.some((user) => user?.uid === caller.uid) && this.hold(caller);
  }
}
