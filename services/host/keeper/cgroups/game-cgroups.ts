/** One host's cgroups: one for each container of each server, named so that they can be found with no record. */
import { existsSync, readdirSync } from "node:fs";
import type { HostCgroups } from "../../../../protocol/messages/host-keeper.js";
import { fromToken, toToken } from "../../../../protocol/subjects.js";
import { errorCode } from "../../../lib/system/index.js";
import { Cgroup, type Limits } from "./cgroup.js";

const CREATE_ATTEMPTS = 3;

export class GameCgroups {
  private readonly parent: Cgroup;

  constructor(private readonly host: HostCgroups) {
    this.parent = new Cgroup(host.base).child(host.name);
  }

  of(uid: string, container: string): Cgroup {
    return this.parent.child(`${this.host.name}.${toToken(uid)}.${container}`);
  }

  /** Those that exist, by their server's uid. */
  all(): Map<string, Cgroup[]> {
    const { cpu, cpuacct, memory } = this.parent.place;
    const names = [cpu, cpuacct, memory].flatMap((folder) => (existsSync(folder) ? readdirSync(folder) : []));
    const found = new Map<string, Cgroup[]>();
    for (const name of new Set(names)) {
      const [host, token] = name.split(".");
      if (host !== this.host.name || !token) continue;
      found.set(fromToken(token), [...(found.get(fromToken(token)) ?? []), this.parent.child(name)]);
    }
    return found;
  }

  /** Harmless to repeat. */
  create(cgroup: Cgroup, limits: Limits): void {
    for (let attempt = 1; ; attempt++) {
      try {
        this.parent.create();
        this.parent.limit({ cpuRequestMillis: this.host.cpuMillis });
        this.parent.passControllersDown();
        cgroup.create();
        return cgroup.limit(limits);
      } catch (error) {
        // Another of the host's processes may just have removed the parent, which was empty.
        if (attempt === CREATE_ATTEMPTS || !["ENOENT", "ENODEV"].includes(errorCode(error) ?? "")) throw error;
      }
    }
  }

  /** The parent goes with the last, so that a host with no games leaves nothing. False while a process is in it. */
  remove(cgroup: Cgroup): boolean {
    const isGone = cgroup.remove();
    if (isGone) this.parent.remove();
    return isGone;
  }

  /** Removes what is left of servers that the host has no more. It ends no process, since that may be a match. */
  sweep(known: Set<string>): void {
    for (const [uid, cgroups] of this.all()) if (!known.has(uid)) for (const each of cgroups) this.remove(each);
  }
}
