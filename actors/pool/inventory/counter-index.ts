import { getOwn } from "../../../protocol/resources/index.js";
import type { ServerRecord } from "../../game-server/states.js";
import { SortedMap } from "../../sorted-map.js";

/** The servers that have a counter, by its count. */
export class CounterIndex {
  private readonly byCount = new SortedMap<number, Set<ServerRecord>>();

  constructor(private readonly counter: string) {}

  post(server: ServerRecord, sign: 1 | -1): void {
    const count = getOwn(server.data.counters, this.counter)?.count;
    if (count === undefined) return;
    let servers = this.byCount.get(count);
    if (!servers) this.byCount.set(count, (servers = new Set()));
    if (sign > 0) servers.add(server);
    else servers.delete(server);
    if (servers.size === 0) this.byCount.delete(count);
  }

  between(least: number, most: number): ServerRecord[] {
    const found: ServerRecord[] = [];
    this.byCount.forRange(least, most, true, (_count, servers) => {
      for (const server of servers) found.push(server);
    });
    return found;
  }
}
