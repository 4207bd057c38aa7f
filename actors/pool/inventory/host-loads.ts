import { isOver, type ServerRecord } from "../../game-server/states.js";

/** The key of servers that have no host. */
export const NO_HOST = "";

export interface HostLoad {
  allocated: number;
  /** Every server that is not ending. */
  live: number;
}

const NO_LOAD: HostLoad = { allocated: 0, live: 0 };
/** A reader that is further behind starts afresh, which costs about as much as so many changes for each host. */
const LOGGED = { forEachHost: 4, least: 64 };

/** How much of one pool each host runs, and which hosts have changed lately. */
export class HostLoads {
  /** Counts every change. */
  position = 0;
  private readonly loads = new Map<string, HostLoad>();
  private log: string[] = [];

  on(host: string): Readonly<HostLoad> {
    return this.loads.get(host) ?? NO_LOAD;
  }

  /** Undefined if that was too long ago. */
  changedSince(position: number): string[] | undefined {
    const from = this.log.length - (this.position - position);
    return from < 0 ? undefined : this.log.slice(from);
  }

  count({ state, data: { host } }: ServerRecord, sign: 1 | -1): void {
    this.note(host ?? NO_HOST);
    if (host === undefined || isOver(state)) return;
    let load = this.loads.get(host);
    if (!load) this.loads.set(host, (load = { ...NO_LOAD }));
    load.live += sign;
    if (state === "Allocated") load.allocated += sign;
    if (load.live === 0) this.loads.delete(host);
  }

  private note(host: string): void {
    const kept = LOGGED.least + LOGGED.forEachHost * this.loads.size;
    if (this.log.length >= 2 * kept) this.log = this.log.slice(-kept);
    this.log.push(host);
    this.position++;
  }
}
