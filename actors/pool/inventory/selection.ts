import { SortedMap } from "../../sorted-map.js";
import { getOwn, type AllocationSpec, type Priority } from "../../../protocol/resources/index.js";
import type { ServerRecord } from "../../game-server/states.js";
import { NO_HOST, type HostLoads } from "./host-loads.js";
import { HostRanking, type CandidateOrder } from "./host-ranking.js";

export type OrderedServers = SortedMap<ServerRecord, undefined>;
export type AllocationOrder = Pick<AllocationSpec, "priorities" | "scheduling">;
export type Order = (left: ServerRecord, right: ServerRecord) => number;

function roomOf({ data }: ServerRecord, { type, key }: Priority): number | undefined {
  if (type === "Counter") {
    const counter = getOwn(data.counters, key);
    return counter && counter.capacity - counter.count;
  }
  const list = getOwn(data.lists, key);
  return list && list.capacity - list.values.length;
}

/** By the room left; a server that has the counter or list comes before one that lacks it. */
export function byPriorities(priorities: Priority[] = []): Order {
  return (left, right) => {
    for (const priority of priorities) {
      const [leftRoom, rightRoom] = [roomOf(left, priority), roomOf(right, priority)];
      if (leftRoom === rightRoom) continue;
      if (leftRoom === undefined || rightRoom === undefined) return leftRoom === undefined ? 1 : -1;
      return priority.order === "Descending" ? rightRoom - leftRoom : leftRoom - rightRoom;
    }
    return 0;
  };
}

/** An index holds one record of each name. */
export const byName: Order = (left, right) => (left === right ? 0 : left.name < right.name ? -1 : 1);

export function orderBy(priorities: Priority[] | undefined): Order {
  const first = byPriorities(priorities);
  return priorities?.length ? (left, right) => first(left, right) || byName(left, right) : byName;
}

/** Priorities come first, then the host, then the name. */
export function candidateOrder({ priorities, scheduling }: AllocationOrder): CandidateOrder {
  const first = byPriorities(priorities);
  const busiestFirst = scheduling === "Distributed" ? 1 : -1;
  return (left, right) =>
    first(left.head, right.head) ||
    busiestFirst * (left.allocated - right.allocated) ||
    right.live - left.live ||
    byName(left.head, right.head);
}

/** The servers of one set that pass a test, host by host and in order, kept up to date as they change. */
export class Selection {
  readonly byHost = new Map<string, OrderedServers>();
  size = 0;
  private readonly order: Order;
  private readonly rankings = new Map<AllocationOrder["scheduling"], HostRanking>();

  constructor(
    private readonly passes: (server: ServerRecord) => boolean,
    priorities?: Priority[],
  ) {
    this.order = orderBy(priorities);
  }

  add(server: ServerRecord): void {
    if (!this.passes(server)) return;
    const host = server.data.host ?? NO_HOST;
    let servers = this.byHost.get(host);
    if (!servers) this.byHost.set(host, (servers = new SortedMap<ServerRecord, undefined>(undefined, this.order)));
    if (servers.set(server, undefined)) this.size++;
  }

  delete(server: ServerRecord): void {
    if (!this.passes(server)) return;
    const host = server.data.host ?? NO_HOST;
    const servers = this.byHost.get(host);
    if (!servers?.delete(server)) return;
    this.size--;
    if (servers.isEmpty) this.byHost.delete(host);
  }

  /** Made on first use. The priorities must be the selection's own. */
  ranking(order: AllocationOrder, loads: HostLoads): HostRanking {
    let ranking = this.rankings.get(order.scheduling);
    if (!ranking)
      this.rankings.set(order.scheduling, (ranking = new HostRanking(this.byHost, loads, candidateOrder(order))));
    return ranking;
  }

  /** The first on each host. */
  heads(): ServerRecord[] {
    const heads: ServerRecord[] = [];
    for (const servers of this.byHost.values()) heads.push(servers.minKey() as ServerRecord);
    return heads;
  }

  *[Symbol.iterator](): Generator<ServerRecord> {
    for (const servers of this.byHost.values()) yield* servers.keys();
  }
}
