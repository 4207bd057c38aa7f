import type { AnyActor } from "xstate";
import type { ServerRecord } from "../../../actors/game-server/states.js";
import { ACTORS } from "../../../actors/index.js";
import { PoolInventory } from "../../../actors/pool/inventory/pool-inventory.js";
import { keyOf, poolAddress, type Address, type RecordKind } from "../../../protocol/addresses.js";
import type { RecordOf, StoredRecord } from "../../../protocol/records/index.js";
import type { Step } from "./history.js";
import { startRoot } from "./live-actors.js";
import { Timetable } from "./timetable.js";

export interface Entry {
  record: StoredRecord;
  /** Started from the record when first needed, and again after a turn was undone. */
  actor?: AnyActor;
  /** True from a load until the actor has had `restored`. */
  isRestored?: boolean;
  history?: Step[];
  /** Turns that threw, in a row. */
  trouble?: { count: number; problem: string; at: number };
}

export interface PoolHome {
  readonly key: string;
  readonly address: Address<"Pool">;
  readonly inventory: PoolInventory;
  reviewedAt: number;
  isReviewQueued: boolean;
}

export interface StoreListener {
  serverChanged(before: ServerRecord | undefined, after: ServerRecord | undefined, home: PoolHome): void;
  setChanged(
    before: RecordOf<"GameServerSet"> | undefined,
    after: RecordOf<"GameServerSet"> | undefined,
    home: PoolHome,
  ): void;
  waiterChanged(home: PoolHome): void;
  poolCameOrWent(home: PoolHome, exists: boolean): void;
}

const SECOND_MS = 1000;

/** A shard's records as its last turn left them, with everything that is derived from them. */
export class Store {
  readonly entries = new Map<string, Entry>();
  readonly homes = new Map<string, PoolHome>();
  readonly deadlines = new Timetable();
  readonly root = startRoot();
  answers = 0;
  /** The keys of answers, by the second in which they expire. */
  private readonly expiries = new Map<number, string[]>();
  private lastHome: PoolHome | undefined;

  constructor(private readonly listener: StoreListener) {}

  read<Kind extends RecordKind>(address: Address<Kind>): RecordOf<Kind> | undefined {
    return this.entries.get(keyOf(address))?.record as RecordOf<Kind> | undefined;
  }

  homeOf(namespace: string, pool = ""): PoolHome {
    const last = this.lastHome;
    if (last?.address.name === pool && last.address.namespace === namespace) return last;
    const address = poolAddress(namespace, pool);
    const key = keyOf(address);
    let home = this.homes.get(key);
    if (!home) {
      home = { key, address, inventory: new PoolInventory(), reviewedAt: 0, isReviewQueued: false };
      this.homes.set(key, home);
    }
    return (this.lastHome = home);
  }

  /** The one way in which a record changes, also when a turn is undone. */
  replace(key: string, after: StoredRecord | undefined): Entry | undefined {
    let entry = this.entries.get(key);
    const before = entry?.record;
    if (!after) this.entries.delete(key);
    else if (entry) entry.record = after;
    else this.entries.set(key, (entry = { record: after }));

    const record = after ?? before;
    if (!record) return undefined;
    if (record.kind === "Answer") {
      this.answers += Number(after !== undefined) - Number(before !== undefined);
      if (after) this.noteExpiry(key, record.data.expiresAt);
      return entry;
    }
    this.index(record, before, after);
    this.scheduleDeadline(key, after);
    return entry;
  }

  scheduleDeadline(key: string, record: StoredRecord | undefined, notBefore = 0): void {
    const at = record && ACTORS.get(record.kind)?.deadline(record.data as never, record.state);
    this.deadlines.set(key, at === undefined ? undefined : Math.max(at, notBefore));
  }

  /** An answer needs no removal in the journal: a load drops it just as this does. */
  expireAnswers(now: number, forget: (key: string) => void): void {
    for (const [second, keys] of this.expiries) {
      if (second * SECOND_MS > now) continue;
      this.expiries.delete(second);
      for (const key of keys) {
        const record = this.entries.get(key)?.record;
        if (record?.kind !== "Answer" || record.data.expiresAt > now) continue;
        this.replace(key, undefined);
        forget(key);
      }
    }
  }

  /** Requests for fleets that do not exist would otherwise leave their homes behind. */
  dropEmptyHomes(): void {
    this.lastHome = undefined;
    for (const [key, { inventory }] of this.homes)
      if (inventory.isEmpty && !this.entries.has(key)) this.homes.delete(key);
  }

  private noteExpiry(key: string, at: number): void {
    const second = Math.ceil(at / SECOND_MS);
    const keys = this.expiries.get(second);
    if (keys) keys.push(key);
    else this.expiries.set(second, [key]);
  }

  private index<Known extends StoredRecord>(record: Known, before: Known | undefined, after: Known | undefined): void {
    const { kind, namespace, name, pool } = record;
    if (kind === "GameServer") {
      const home = this.homeOf(namespace, pool);
      const [was, is] = [before as ServerRecord | undefined, after as ServerRecord | undefined];
      home.inventory.replaceServer(was, is);
      this.listener.serverChanged(was, is, home);
    } else if (kind === "GameServerSet") {
      const home = this.homeOf(namespace, pool);
      const [was, is] = [before, after] as (RecordOf<"GameServerSet"> | undefined)[];
      home.inventory.replaceSet(name, is);
      this.listener.setChanged(was, is, home);
    } else if (kind === "Waiter") {
      const home = this.homeOf(namespace, pool);
      home.inventory.waiting.replace(before as RecordOf<"Waiter"> | undefined, after as RecordOf<"Waiter"> | undefined);
      this.listener.waiterChanged(home);
    } else if (kind === "Pool" && !(before && after)) {
      this.listener.poolCameOrWent(this.homeOf(namespace, name), after !== undefined);
    }
  }
}
