import { weightOf } from "../../lib/system/index.js";
import type { Row, Rows, SetRecord, Table } from "./table.js";

export interface Snapshot {
  version: number;
  rows: Rows<Row>;
  sets: Rows<SetRecord>;
}

export const KEPT_SNAPSHOTS_MAX = { count: 16, bytes: 256 * 1024 * 1024 };
const KEPT_MS = 60_000;

interface Kept {
  snapshot: Snapshot;
  /** Of its rows that have been replaced since. It shares the others with its table. */
  bytes: number;
  forget(): void;
}

/** Snapshots that wait for a list's next page: under load the history is too short to rebuild them. */
export class KeptSnapshots {
  private readonly kept = new Map<string, Kept>();
  private bytes = 0;

  constructor(private readonly limits = KEPT_SNAPSHOTS_MAX) {}

  find(kind: string, version: number): Snapshot | undefined {
    return this.kept.get(`${kind}/${version}`)?.snapshot;
  }

  /** `tables` are those that the snapshot has copied. */
  keep(kind: string, snapshot: Snapshot, tables: Table<Row>[]): void {
    const key = `${kind}/${snapshot.version}`;
    if (this.kept.has(key)) return;
    const noteReplaced = (row: Row): void => {
      if (row.version > snapshot.version) return;
      const bytes = weightOf(row);
      kept.bytes += bytes;
      this.bytes += bytes;
      this.trim();
    };
    const forget = (): void => {
      clearTimeout(timer);
      for (const { onReplaced } of tables) onReplaced.delete(noteReplaced);
      this.kept.delete(key);
      this.bytes -= kept.bytes;
    };
    const timer = setTimeout(forget, KEPT_MS).unref();
    const kept: Kept = { snapshot, bytes: 0, forget };
    for (const { onReplaced } of tables) onReplaced.add(noteReplaced);
    this.kept.set(key, kept);
    this.trim();
  }

  private trim(): void {
    for (const oldest of this.kept.values()) {
      if (this.kept.size <= this.limits.count && this.bytes <= this.limits.bytes) return;
      oldest.forget();
    }
  }
}
