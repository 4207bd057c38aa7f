import type { StoredRecord } from "./record.js";

/** A stored time is a number of Unix milliseconds, in a field with such a name. */
const TIME_FIELD = /(?:At|Until|Since)$|^(?:at|until|since|deadline|restartBefore)$/;
/** What users and games wrote, and what is only shown. */
const NOT_TIMED = new Set(["meta", "spec", "template", "status", "counters", "lists", "players", "entry"]);

function shifted(value: unknown, milliseconds: number): unknown {
  if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) return value;
  if (Array.isArray(value)) return value.map((item) => shifted(item, milliseconds));
  const fields = Object.entries(value).map(([name, inner]: [string, unknown]) => {
    if (typeof inner === "number" && TIME_FIELD.test(name)) return [name, inner + milliseconds];
    return [name, NOT_TIMED.has(name) ? inner : shifted(inner, milliseconds)];
  });
  return Object.fromEntries(fields);
}

/** The record as it would be had the clock always been this much further on: every deadline is as far away as it was. */
export function shiftTimes(record: StoredRecord, milliseconds: number): StoredRecord {
  const data = shifted(record.data, milliseconds) as StoredRecord["data"];
  // A server's age is compared with deadlines: a restart's, and its set's back-off.
  const meta = record.kind === "GameServer" && {
    ...record.data.meta,
    createdAt: record.data.meta.createdAt + milliseconds,
  };
  return { ...record, data: meta ? { ...data, meta } : data } as StoredRecord;
}
