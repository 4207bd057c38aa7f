import type { ServerRecord } from "../../game-server/states.js";
import { SortedMap } from "../../sorted-map.js";
import type { HostLoad, HostLoads } from "./host-loads.js";

/** A host, by its first server that matches. */
export interface Candidate extends HostLoad {
  head: ServerRecord;
}

export type CandidateOrder = (left: Candidate, right: Candidate) => number;

/** The hosts of one selection, in the order in which allocations try them. Only those that have changed are placed again. */
export class HostRanking {
  private position = -Infinity;
  private readonly byHost = new Map<string, Candidate>();
  private readonly ranked: SortedMap<Candidate, string>;

  constructor(
    private readonly serversByHost: ReadonlyMap<string, SortedMap<ServerRecord, undefined>>,
    private readonly loads: HostLoads,
    order: CandidateOrder,
  ) {
    this.ranked = new SortedMap<Candidate, string>(undefined, order);
  }

  /** The head on the best host that passes. */
  first(passes: (host: string) => boolean): ServerRecord | undefined {
    const hosts = new Set(
      this.loads.changedSince(this.position) ?? [...this.byHost.keys(), ...this.serversByHost.keys()],
    );
    this.position = this.loads.position;
    // All go before any returns: the order tells servers apart by name, and one may have moved between two hosts.
    for (const host of hosts) this.remove(host);
    for (const host of hosts) this.place(host);
    for (const [{ head }, host] of this.ranked.entries()) if (passes(host)) return head;
    return undefined;
  }

  private remove(host: string): void {
    const candidate = this.byHost.get(host);
    if (candidate) this.ranked.delete(candidate);
    this.byHost.delete(host);
  }

  private place(host: string): void {
    const head = this.serversByHost.get(host)?.minKey();
    if (!head) return;
    const { allocated, live } = this.loads.on(host);
    const candidate = { head, allocated, live };
    this.byHost.set(host, candidate);
    this.ranked.set(candidate, host);
  }
}
