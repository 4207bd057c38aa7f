import { keyOf, type Address } from "../../../protocol/addresses.js";
import { BATCH_CHANGES_MAX, versionAt, type Batch, type StoredEvent } from "../../../protocol/records/index.js";
import { weightOf } from "../../lib/system/index.js";
import { Table, type Row } from "./table.js";

export const EVENTS_PER_OBJECT_MAX = 50;
/** Servers' events have a separate quota, so that they do not evict the events of a Fleet. */
export const SERVER_EVENTS_MAX = 20_000;
export const OTHER_EVENTS_MAX = 10_000;
/** For each of the two quotas, and for the history. */
export const EVENTS_BYTES_MAX = 32 * 1024 * 1024;
const DROPPED_AT_ONCE = { events: 200, bytes: 256 * 1024 };
const ROW_BYTES = 768;
const HISTORY_LENGTH = 16_384;

export interface EventRow extends Row {
  /** The latest occurrence. */
  event: StoredEvent;
  firstAt: number;
  count: number;
}

interface Quota {
  /** Grouped by object, least recently changed first. Each object's events are oldest first. */
  objects: Map<string, EventRow[]>;
  size: number;
  sizeMax: number;
  bytes: number;
}

function newQuota(sizeMax: number): Quota {
  return { objects: new Map(), size: 0, sizeMax, bytes: 0 };
}

/** Only the message can be large, and it is the same in every repeat. */
function weightOfRow({ event }: EventRow): number {
  return ROW_BYTES + weightOf(event.message);
}

function isRepeat(left: StoredEvent, right: StoredEvent): boolean {
  return left.reason === right.reason && left.message === right.message && left.uid === right.uid;
}

export class Events {
  readonly table = new Table<EventRow>(HISTORY_LENGTH, EVENTS_BYTES_MAX);
  private readonly ofServers = newQuota(SERVER_EVENTS_MAX);
  private readonly ofOthers = newQuota(OTHER_EVENTS_MAX);

  about(address: Address): readonly EventRow[] {
    return this.quotaOf(address).objects.get(keyOf(address)) ?? [];
  }

  apply({ events = [], sequence }: Batch): void {
    // Padded, so that an object's events are listed in the order in which they began.
    const batchSuffix = sequence.toString(36).padStart(8, "0");
    let position = 0;
    const nextVersion = (): number => versionAt(sequence, Math.min(position++, BATCH_CHANGES_MAX - 1));
    for (const [index, event] of events.entries()) {
      const quota = this.quotaOf(event.about);
      const key = keyOf(event.about);
      const rows = quota.objects.get(key) ?? [];
      quota.objects.delete(key);
      quota.objects.set(key, rows);

      const repeated = rows.findIndex((row) => isRepeat(row.event, event));
      const [before] = repeated < 0 ? [] : rows.splice(repeated, 1);
      const after: EventRow = {
        // As in Kubernetes, events about cluster-wide objects are listed in `default`.
        namespace: event.about.namespace || "default",
        name: before?.name ?? [event.about.name || "pool", batchSuffix + String(index).padStart(4, "0")].join("."),
        version: nextVersion(),
        event,
        firstAt: before?.firstAt ?? event.at,
        count: (before?.count ?? 0) + 1,
      };
      rows.push(after);
      if (!before) {
        quota.size++;
        quota.bytes += weightOfRow(after);
      }
      this.table.change({ version: after.version, before, after });

      if (rows.length > EVENTS_PER_OBJECT_MAX) this.drop(quota, rows.splice(0, 1), nextVersion);
      if (quota.size > quota.sizeMax || quota.bytes > EVENTS_BYTES_MAX) this.dropLeastRecent(quota, nextVersion);
    }
  }

  /** Many at a time, because each walk of a Map first steps over the slots already deleted. */
  private dropLeastRecent(quota: Quota, nextVersion: () => number): void {
    for (const [key, rows] of quota.objects) {
      const hasRoom = quota.size <= quota.sizeMax - DROPPED_AT_ONCE.events;
      if (hasRoom && quota.bytes <= EVENTS_BYTES_MAX - DROPPED_AT_ONCE.bytes) return;
      quota.objects.delete(key);
      this.drop(quota, rows, nextVersion);
    }
  }

  private drop(quota: Quota, rows: EventRow[], nextVersion: () => number): void {
    quota.size -= rows.length;
    for (const before of rows) {
      quota.bytes -= weightOfRow(before);
      this.table.change({ version: nextVersion(), before });
    }
  }

  private quotaOf({ kind }: Address): Quota {
    return kind === "GameServer" ? this.ofServers : this.ofOthers;
  }
}
