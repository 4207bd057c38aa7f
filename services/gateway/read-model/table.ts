import { createRequire } from "node:module";
import type sortedBtree from "sorted-btree";
import type { RecordOf } from "../../../protocol/records/index.js";
import { History } from "./history.js";

// Node and bundlers disagree about what a CommonJS package's default export is.
const { default: BTree } = createRequire(import.meta.url)("sorted-btree") as typeof sortedBtree;

export interface Row {
  namespace: string;
  name: string;
  version: number;
}

export type SetRecord = RecordOf<"GameServerSet">;

/** Sorted, and copied on write: a snapshot costs nothing, however many servers there are. */
export type Rows<Of> = sortedBtree.default<string, Of>;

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
  readonly rows: Rows<Of> = new BTree<string, Of>(undefined, (left, right) =>
    left < right ? -1 : left > right ? 1 : 0,
  );
  readonly history: History<Entry<Of>>;

  constructor(historyLength: number) {
    this.history = new History(historyLength);
  }

  get(namespace: string, name: string): Of | undefined {
    return this.rows.get(rowKey(namespace, name));
  }

  /** Adds, replaces or removes a row, as the entry says. */
  change(entry: Entry<Of>): void {
    applyTo(this.rows, entry.before, entry.after);
    this.history.push(entry);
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
