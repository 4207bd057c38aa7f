import type { RecordOf } from "../../../protocol/records/index.js";
import { isOver, type ServerRecord } from "../../game-server/states.js";
import { AvoidedHosts } from "./avoided-hosts.js";
import { SetInventory } from "./set-inventory.js";
import { WaitQueue } from "./wait-queue.js";

/** The name under which servers without a set are listed. */
export const NO_SET = "";

export interface HostLoad {
  allocated: number;
  /** Every server that is not ending. */
  live: number;
}

const NO_LOAD: HostLoad = { allocated: 0, live: 0 };

/** Everything in one pool, indexed. The shard keeps it in step with the records; actors only read it. */
export class PoolInventory {
  readonly sets = new Map<string, SetInventory>();
  readonly waiting = new WaitQueue();
  readonly avoided = new AvoidedHosts();
  private readonly loads = new Map<string, HostLoad>();

  get isEmpty(): boolean {
    return this.sets.size === 0 && this.waiting.size === 0;
  }

  loadOn(host: string): Readonly<HostLoad> {
    return this.loads.get(host) ?? NO_LOAD;
  }

  replaceSet(name: string, record: RecordOf<"GameServerSet"> | undefined): void {
    this.change(name, (set) => set.setRecord(record));
  }

  replaceServer(before: ServerRecord | undefined, after: ServerRecord | undefined): void {
    this.change((before ?? after)?.data.set ?? NO_SET, (set) => set.replace(before, after));
    if (before) this.addLoad(before, -1);
    if (after) this.addLoad(after, 1);
  }

  private change(name: string, apply: (set: SetInventory) => void): void {
    let set = this.sets.get(name);
    if (!set) this.sets.set(name, (set = new SetInventory()));
    apply(set);
    if (!set.record && set.size === 0) this.sets.delete(name);
  }

  private addLoad({ state, data: { host } }: ServerRecord, sign: 1 | -1): void {
    if (host === undefined || isOver(state)) return;
    let load = this.loads.get(host);
    if (!load) this.loads.set(host, (load = { ...NO_LOAD }));
    load.live += sign;
    if (state === "Allocated") load.allocated += sign;
    if (load.live === 0) this.loads.delete(host);
  }
}
