import { SortedMap } from "../../../actors/sorted-map.js";
import type { RecordOf } from "../../../protocol/records/index.js";
import { History } from "./history.js";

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

export class Table<Of extends Row> {
  readonly history: History<Entry<Of>>;
  private readonly byKey = new Map<string, Of>();
  private readonly sorted: Rows<Of> = new SortedMap<string, Of>(undefined, (left, right) =>
    left < right ? -1 : left > right ? 1 : 0,
  );
  /** Keys that have changed since `sorted` was last read, each with whether it is there. */
  private readonly unsorted = new Map<string, boolean>();

  constructor(historyLength: number) {
    this.history = new History(historyLength);
  }

  get size(): number {
    return this.byKey.size;
  }

  /** Sorted when read, not when changed: comparing keys is most of what following an allocation would cost. */
  get rows(): Rows<Of> {
    for (const key of this.unsorted.keys()) {
      const row = this.byKey.get(key);
      if (row) this.sorted.set(key, row);
      else this.sorted.delete(key);
    }
    this.unsorted.clear();
    return this.sorted;
  }

  get(namespace: string, name: string): Of | undefined {
    return this.byKey.get(rowKey(namespace, name));
  }

  /** Adds, replaces or removes a row, as the entry says. */
  change(entry: Entry<Of>): void {
    const { before, after } = entry;
    const row = after ?? before;
    if (row) this.keep(rowKey(row.namespace, row.name), after);
    this.history.push(entry);
  }

  private keep(key: string, row: Of | undefined): void {
    const isSorted = this.unsorted.get(key) ?? this.byKey.has(key);
    if (row) this.byKey.set(key, row);
    else this.byKey.delete(key);
    if (row || isSorted) this.unsorted.set(key, isSorted);
    else this.unsorted.delete(key);
  }

  /** The rows as they were at a version. Undefined if that is too long ago. */
  snapshotAt(version: number): Rows<Of> | undefined {
    const from = this.history.positionAfter(version);
    if (from === undefined) return undefined;
    const rows = this.rows.clone();
    for (let position = this.history.end - 1; position >= from; position--) {
      const entry = this.history.at(position);
      applyTo(rows, entry?.after, entry?.before);
    }
    return rows;
  }
}

function applyTo<Of extends Row>(rows: Rows<Of>, from: Of | undefined, to: Of | undefined): void {
  if (to) rows.set(rowKey(to.namespace, to.name), to);
  else if (from) rows.delete(rowKey(from.namespace, from.name));
}
