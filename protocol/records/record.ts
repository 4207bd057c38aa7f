import type { Address, DocumentKind, PendingKind, RecordKind } from "../addresses.js";
import type { AnalysisRunData } from "./analysis.js";
import type { FleetAutoscalerData } from "./autoscaler.js";
import type { DebtData } from "./clusters.js";
import type { FleetData } from "./fleet.js";
import type { GameServerData } from "./game-server.js";
import type { PendingData } from "./history.js";
import type { HostData } from "./host.js";
import type { HostPoolData } from "./host-pool.js";
import type { StoredMeta } from "./meta.js";
import type {
  AnswerData,
  GameServerSetData,
  MatchCountsData,
  PoolData,
  RouteData,
  TicketData,
  WaiterData,
} from "./pool.js";

/** `spec` holds every top-level field of the resource but apiVersion, kind, metadata and status. */
export interface DocumentData {
  meta: StoredMeta;
  spec: Record<string, unknown>;
  /** When a Secret's or a ConfigMap's values were last changed, if they ever were. */
  changedAt?: number;
  /** The credential that wrote its present values. */
  changedBy?: string;
}

export interface DataOf extends Record<DocumentKind, DocumentData> {
  Fleet: FleetData;
  Pool: PoolData;
  GameServerSet: GameServerSetData;
  GameServer: GameServerData;
  Host: HostData;
  HostPool: HostPoolData;
  Ticket: TicketData;
  FleetAutoscaler: FleetAutoscalerData;
  AnalysisRun: AnalysisRunData;
  Answer: AnswerData;
  Waiter: WaiterData;
  Route: RouteData;
  Debt: DebtData;
  MatchCounts: MatchCountsData;
  ConfigSnapshot: Omit<DocumentData, "meta">;
  PendingMatch: PendingData;
  PendingAudit: PendingData;
}

/** Never changed in place: a change makes a new record. */
export interface RecordOf<Kind extends RecordKind> extends Address<Kind> {
  /** The name of the chart's innermost state. Empty for kinds without a chart. */
  state: string;
  data: DataOf[Kind];
  /** The resourceVersion. It is 0 in a record as a turn made it: only the committed copy has it, and `edited`. */
  version: number;
  /** The version of the last change to spec or metadata: only such a change makes a write conflict. */
  edited: number;
  /** The version of the last allocation, if there was one: that makes a conditional delete conflict too. */
  allocated?: number;
  /** The ids of the last API writes, so that a resent one is recognised. */
  writes?: string[];
}

export type StoredRecord = { [Kind in RecordKind]: RecordOf<Kind> }[RecordKind];

export type PendingRecord = RecordOf<PendingKind>;

const REQUEST_RECORDS = ["Answer", "Ticket", "Waiter", "Route"] as const;

/** What a gateway's read model holds: all but the records of single requests. */
export type KeptKind = Exclude<RecordKind, (typeof REQUEST_RECORDS)[number]>;

export function isRequestRecord(kind: RecordKind): boolean {
  return (REQUEST_RECORDS as readonly RecordKind[]).includes(kind);
}

/** Whether spec or metadata were replaced. */
export function isEdit(before: StoredRecord, after: StoredRecord): boolean {
  const [was, is] = [before.data, after.data] as Partial<DocumentData>[];
  return was?.meta !== is?.meta || was?.spec !== is?.spec;
}

/** Whether a match or a reservation has begun in it, or a match was joined. */
export function isAllocation(before: StoredRecord, after: StoredRecord): boolean {
  if (before.kind === "GameServer" && after.kind === "GameServer") {
    const [was, is] = [before.data, after.data];
    const isNewlyReserved = after.state === "Reserved" && before.state !== "Reserved";
    return isNewlyReserved || was.allocations !== is.allocations || was.lastAllocatedAt !== is.lastAllocatedAt;
  }
  return heldIn(after) > heldIn(before);
}

function heldIn({ kind, data }: StoredRecord): number {
  if (kind !== "Fleet" && kind !== "GameServerSet") return 0;
  return data.status.allocatedReplicas + data.status.reservedReplicas;
}

export type Versions = Pick<StoredRecord, "version" | "edited" | "allocated">;

/** Says that a record is gone. */
export interface Removal extends Address<RecordKind> {
  data: null;
  version: number;
}

export type Change = StoredRecord | Removal;

/** A change of a match, which holds only the fields that differ from the server's row before it. */
export interface Patch extends Omit<RecordOf<"GameServer">, "data"> {
  difference: unknown[];
}

/** Rides in a batch, but is not a record: it lasts until the journal is purged past it. */
export interface StoredEvent {
  about: Address;
  uid?: string;
  at: number;
  warning?: boolean;
  reason: string;
  message: string;
}
