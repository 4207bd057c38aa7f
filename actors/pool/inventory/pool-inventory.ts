import type { RecordOf } from "../../../protocol/records/index.js";
import type { ServerRecord } from "../../game-server/states.js";
import { AvoidedHosts } from "./avoided-hosts.js";
import { HostLoads } from "./host-loads.js";
import { SetInventory } from "./set-inventory.js";
import { WaitQueue } from "./wait-queue.js";

/** The name under which servers without a set are listed. */
export const NO_SET = "";

/** Everything in one pool, indexed. The shard keeps it in step with the records; actors only read it. */
export class PoolInventory {
  readonly sets = new Map<string, SetInventory>();
  readonly waiting = new WaitQueue();
  readonly avoided = new AvoidedHosts();
  readonly loads = new HostLoads();

  get isEmpty(): boolean {
    return this.sets.size === 0 && this.waiting.size === 0;
  }

  replaceSet(name: string, record: RecordOf<"GameServerSet"> | undefined): void {
    this.change(name, (set) => set.setRecord(record));
  }

  replaceServer(before: ServerRecord | undefined, after: ServerRecord | undefined): void {
    this.change((before ?? after)?.data.set ?? NO_SET, (set) => set.replace(before, after));
    if (before) this.loads.count(before, -1);
    if (after) this.loads.count(after, 1);
  }

  private change(name: string, apply: (set: SetInventory) => void): void {
    let set = this.sets.get(name);
    if (!set) this.sets.set(name, (set = new SetInventory()));
    apply(set);
    if (!set.record && set.size === 0) this.sets.delete(name);
  }
}
