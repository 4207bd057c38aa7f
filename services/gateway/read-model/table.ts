import { SortedMap } from "../../../actors/sorted-map.js";
import type { RecordOf } from "../../../protocol/records/index.js";
import { shareEqualParts, weightOf } from "../../lib/system/index.js";
import { History } from "./history.js";

export const HISTORY_BYTES_MAX = 16 * 1024 * 1024;
/** Until a change is sorted, the row that it replaced stays in memory. One larger than this is not left waiting. */
const STALE_ROW_BYTES_MAX = 8 * 1024;
const UNSORTED_LEFT = 1024;
const SORTED_AHEAD_MAX = 512;

export interface Row {
  namespace: string;
  name: string;
  version: number;
}

export type SetRecord = RecordOf<"GameServerSet">;

/** Sorted, and copied on write: a snapshot costs nothing, however many servers there are. */
export type Rows<Of> = SortedMap<string, Of>;

export interface Entry<Of> {
  version: number;
  before?: Of;
  after?: Of;
  /** For a server: its set at that moment. */
  set?: SetRecord;
  /** `set` has changed the labels of all its servers. They are found in this snapshot only if somebody watches. */
  relabel?: { setBefore: SetRecord; servers: Rows<Of> };
}

export function rowKey(namespace: string, name: string): string {
  return `${namespace}/${name}`;
}

/** The rows whose key starts with `prefix` and comes after `after`, in order. */
export function* scan<Of>(rows: Rows<Of>, prefix: string, after = ""): Generator<Of> {
  for (const [key, row] of rows.entries(after > prefix ? after : prefix)) {
    if (!key.startsWith(prefix)) return;
    if (key !== after) yield row;
  }
}

/** Holds a row from its first version to its removal. */
interface Slot<Of> {
  namespace: string;
  name: string;
  row: Of | undefined;
  isSorted: boolean;
}

export class Table<Of extends Row> {
  readonly history: History<Entry<Of>>;
  size = 0;
  /** Told of each row that leaves the table, or gives way to a later version. */
  readonly onReplaced = new Set<(row: Row) => void>();
  /** By namespace and then name, so that a change need not build a key. */
  private readonly slots = new Map<string, Map<string, Slot<Of>>>();
  private readonly sorted: Rows<Of> = new SortedMap<string, Of>(undefined, (left, right) =>
    left < right ? -1 : left > right ? 1 : 0,
  );
  /** Those whose last change has yet to reach `sorted`. */
  private readonly unsorted = new Set<Slot<Of>>();

  constructor(historyLength: number, historyBytes = HISTORY_BYTES_MAX) {
    this.history = new History(historyLength, historyBytes);
  }

  /** Sorted when read, not when changed: comparing keys is most of what following an allocation would cost. */
  get rows(): Rows<Of> {
    this.sort(Infinity);
    return this.sorted;
  }

  /** Sorts some changes, so that a read after many does not block the process. True if it should be called again. */
  sortAhead(): boolean {
    this.sort(Math.min(this.unsorted.size - UNSORTED_LEFT, SORTED_AHEAD_MAX));
    return this.unsorted.size > UNSORTED_LEFT;
  }

  private sort(count: number): void {
    for (const slot of this.unsorted) {
      if (count-- <= 0) return;
      this.sortSlot(slot);
    }
  }

  private sortSlot(slot: Slot<Of>): void {
    const key = rowKey(slot.namespace, slot.name);
    if (slot.row) this.sorted.set(key, slot.row);
    else this.sorted.delete(key);
    slot.isSorted = slot.row !== undefined;
    this.unsorted.delete(slot);
  }

  get(namespace: string, name: string): Of | undefined {
    return this.slots.get(namespace)?.get(name)?.row;
  }

  /** Adds, replaces or removes a row, as the entry says. Returns the weight of what the table no longer holds. */
  change(entry: Entry<Of>): number {
    const { before, after } = entry;
    // An entry's `after` costs nothing: it is in the table, or it is the `before` of a later entry.
    const bytes = !before || !this.history.isOpen() ? 0 : after ? shareEqualParts(before, after) : weightOf(before);
    const stale = before && bytes > STALE_ROW_BYTES_MAX && this.slots.get(before.namespace)?.get(before.name);
    if (after) this.keep(after);
    else if (before) this.remove(before);
    if (stale && stale.isSorted) this.sortSlot(stale);
    this.history.push(entry, bytes);
    if (before) for (const tell of this.onReplaced) tell(before);
    return bytes;
  }

  private keep(row: Of): void {
    const { namespace, name } = row;
    let named = this.slots.get(namespace);
    if (!named) this.slots.set(namespace, (named = new Map()));
    let slot = named.get(name);
    if (!slot) {
      named.set(name, (slot = { namespace, name, row, isSorted: false }));
      this.size++;
    }
    slot.row = row;
    this.unsorted.add(slot);
  }

  private remove({ namespace, name }: Of): void {
    const named = this.slots.get(namespace);
    const slot = named?.get(name);
    if (!named || !slot) return;
    named.delete(name);
    if (named.size === 0) this.slots.delete(namespace);
    this.size--;
    slot.row = undefined;
    // The removal is sorted before any new row of this name, since a Set keeps its order.
    if (slot.isSorted) this.unsorted.add(slot);
    else this.unsorted.delete(slot);
  }

  /** The rows as they were at a version. Undefined if that is too long ago. */
  snapshotAt(version: number): Rows<Of> | undefined {
    const from = this.history.positionAfter(version);
    if (from === undefined) return undefined;
    const rows = this.rows.clone();
    for (let position = this.history.end - 1; position >= from; position--) {
      const entry = this.history.at(position);
      if (entry?.before) rows.set(rowKey(entry.before.namespace, entry.before.name), entry.before);
      else if (entry?.after) rows.delete(rowKey(entry.after.namespace, entry.after.name));
    }
    return rows;
  }
}
