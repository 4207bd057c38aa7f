import { createHash } from "node:crypto";
import type { RecordOf } from "../../../protocol/records/index.js";
import { Table } from "./table.js";

export const DEFAULT_NAMESPACE = "default";
const HISTORY_LENGTH = 1024;

type NamespaceRecord = RecordOf<"Namespace">;

/** Follows from the name, so that it is the same on every gateway. */
function namespaceUid(name: string): string {
  const digits = createHash("sha256").update(name).digest("hex").slice(0, 32);
  return digits.replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

/** A namespace exists while it has a record or anything in it. */
export class Namespaces {
  readonly table = new Table<NamespaceRecord>(HISTORY_LENGTH);
  private readonly sizes = new Map<string, number>();
  private readonly created = new Set<string>();

  constructor(era: number) {
    this.count(DEFAULT_NAMESPACE, 1, 1, era);
  }

  hasRecord(name: string): boolean {
    return this.created.has(name);
  }

  count(name: string, step: 1 | -1, version: number, at: number): void {
    const size = (this.sizes.get(name) ?? 0) + step;
    if (size > 0) this.sizes.set(name, size);
    else this.sizes.delete(name);
    const isFirstOrLast = size === (step > 0 ? 1 : 0);
    if (isFirstOrLast && !this.created.has(name)) this.setRecord(name, undefined, version, at);
  }

  setRecord(name: string, record: NamespaceRecord | undefined, version: number, at: number): void {
    if (record) this.created.add(name);
    else this.created.delete(name);
    const before = this.table.get("", name);
    // A deleted namespace keeps its uid while it empties: kubectl takes a new one to mean that it has gone.
    const { uid, createdAt } = before?.data.meta ?? { uid: namespaceUid(name), createdAt: at };
    const after = record ?? (this.sizes.has(name) ? implied(name, version, uid, createdAt) : undefined);
    if (before ?? after) this.table.change({ version, before, after });
  }
}

function implied(name: string, version: number, uid: string, createdAt: number): NamespaceRecord {
  const data = { meta: { uid, createdAt, generation: 1 }, spec: {} };
  return { kind: "Namespace", namespace: "", name, state: "", data, version, edited: version };
}
