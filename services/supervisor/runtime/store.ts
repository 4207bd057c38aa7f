import type { AnyActor } from "xstate";
import type { ServerRecord } from "../../../actors/game-server/states.js";
import { PoolInventory } from "../../../actors/pool/inventory/pool-inventory.js";
import { keyOf, poolAddress, type Address, type RecordKind } from "../../../protocol/addresses.js";
import type { HistoryLog, RecordOf, StoredRecord } from "../../../protocol/records/index.js";
import { Answers } from "../answers/answers.js";
import type { Step } from "./history.js";

export interface Entry {
  record: StoredRecord;
  /** Started from the record when first needed, and again after a turn was undone. */
  actor?: AnyActor;
  /** True from a load until the actor has had `restored`. */
  isRestored?: boolean;
  history?: Step[];
  /** Turns that threw, in a row. */
  failures?: { count: number; problem: string; at: number };
}

/** What a shard keeps in memory of one pool, whether or not the pool has a record. */
export interface PoolIndex {
  readonly key: string;
  readonly address: Address<"Pool">;
  readonly inventory: PoolInventory;
}

/** A shard's records as its last turn left them, with everything that is derived from them. */
export class Store {
  readonly entries = new Map<string, Entry>();
  readonly pools = new Map<string, PoolIndex>();
  readonly answers = new Answers();
  /** The id of the gap that counts what each log drops, until that gap is on its way to the log. */
  readonly openGaps = new Map<HistoryLog, string>();
  private lastPool: PoolIndex | undefined;

  read<Kind extends RecordKind>(address: Address<Kind>): RecordOf<Kind> | undefined {
    return this.entries.get(keyOf(address))?.record as RecordOf<Kind> | undefined;
  }

  poolOf(namespace: string, pool = ""): PoolIndex {
    const last = this.lastPool;
    if (last?.address.name === pool && last.address.namespace === namespace) return last;
    const address = poolAddress(namespace, pool);
    const key = keyOf(address);
    let index = this.pools.get(key);
    if (!index) {
      index = { key, address, inventory: new PoolInventory() };
      this.pools.set(key, index);
    }
    return (this.lastPool = index);
  }

  /** The one way in which a record changes, also when a turn is undone. */
  replace(key: string, after: StoredRecord | undefined): Entry | undefined {
    let entry = this.entries.get(key);
    const before = entry?.record;
    if (!after) this.entries.delete(key);
    else if (entry) entry.record = after;
    else this.entries.set(key, (entry = { record: after }));

    const record = after ?? before;
    if (record) this.index(record, before, after);
    return entry;
  }

  /** Requests for fleets that do not exist would otherwise leave their indexes behind. */
  dropEmptyPools(): void {
    this.lastPool = undefined;
    for (const [key, { inventory }] of this.pools)
      if (inventory.isEmpty && !this.entries.has(key)) this.pools.delete(key);
  }

  private index<Known extends StoredRecord>(record: Known, before: Known | undefined, after: Known | undefined): void {
    const { kind, namespace, name, pool } = record;
    if (kind !== "GameServer" && kind !== "GameServerSet" && kind !== "Waiter") return;
    const { inventory } = this.poolOf(namespace, pool);
    if (kind === "GameServer")
      inventory.replaceServer(before as ServerRecord | undefined, after as ServerRecord | undefined);
    else if (kind === "GameServerSet") inventory.replaceSet(name, after as RecordOf<"GameServerSet"> | undefined);
    else inventory.waiting.replace(before as RecordOf<"Waiter"> | undefined, after as RecordOf<"Waiter"> | undefined);
  }
}
