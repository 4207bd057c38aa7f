/** Brings what an earlier release stored up to today's format, as it is read. No other code knows of old formats. */
import { ACROSS_FLEETS } from "../addresses.js";
import type { AnalysisRunData } from "./analysis.js";
import type { FleetAutoscalerData } from "./autoscaler.js";
import type { FleetData, FleetRun } from "./fleet.js";
import type { HostData } from "./host.js";
import type { PoolData, TicketData } from "./pool.js";
import type { Change, StoredRecord } from "./record.js";

/** Where the servers of each earlier format listen for each other. */
export const EARLIER_MEMBER_SUBJECTS = ["stadion.v1.members"];

/** Format 1 stored when to send a message again. */
type Resending<Data> = Data & { resendAt?: number };
type Run1 = Resending<Omit<FleetRun, "relevance">> & { standing: "counts" | "past" | "discarded" };
/** Format 1 had a record for each answer, named after it. */
type Answer1 = { expiresAt: number; granted?: Uint8Array; refusedAttempt?: number };

function fleetFrom1({ attempt, runs, plan, shown, restart, ...fleet }: FleetData): FleetData {
  const { stage, ...rest } = attempt as typeof attempt & { stage: string };
  const hasPassedPreview = stage === "ScalingUp" || stage === "PostAnalysis";
  return {
    ...fleet,
    attempt: hasPassedPreview && !rest.abort && !rest.fastTrack ? { ...rest, checkpoint: true } : rest,
    runs: (runs as unknown as Run1[]).map(({ standing, resendAt, ...run }) => ({
      ...run,
      relevance: standing === "counts" ? "current" : standing,
    })),
    restart:
      restart?.phase === "replacing" || restart?.phase === "done"
        ? { ...restart, restartBefore: Date.parse(restart.at) }
        : restart,
    plan: plan && { number: plan.number, body: plan.body, creates: plan.creates },
    shown: shown && { number: shown.number, fingerprint: shown.fingerprint },
  };
}

function dataFrom1(record: StoredRecord): StoredRecord["data"] {
  switch (record.kind) {
    case "Fleet":
      return fleetFrom1(record.data);
    case "GameServer": {
      if (record.state !== "Allocated") return record.data;
      // Format 1 knew no matches, and did not count the allocations of one.
      const { since, allocations } = record.data;
      return { ...record.data, match: { id: Math.floor(since), startedAt: since, firstAllocation: allocations } };
    }
    case "Pool": {
      const { resendAt, ...pool } = record.data as Resending<PoolData>;
      return { ...pool, reportSeen: resendAt === undefined ? pool.reportNumber : 0 };
    }
    case "AnalysisRun": {
      const { resendAt, ...run } = record.data as Resending<AnalysisRunData>;
      return { ...run, verdictSeen: (run.status.completedAt !== undefined && resendAt === undefined) || undefined };
    }
    case "FleetAutoscaler": {
      const { decision, ...autoscaler } = record.data as FleetAutoscalerData & { decision?: unknown };
      return autoscaler;
    }
    case "Host": {
      const { resendAt, ...host } = record.data as Resending<HostData>;
      return { ...host, meta: { ...host.meta, labels: { ...host.status.labels, ...host.meta.labels } } };
    }
    case "Ticket": {
      const { sent, wakeAt, ...ticket } = record.data as TicketData & { sent: number; wakeAt: number };
      return ticket;
    }
    case "Answer": {
      const { expiresAt, granted, refusedAttempt = 0 } = record.data as Answer1;
      return { expiresAt, answers: [[`${record.namespace}/${record.name}`, granted ?? refusedAttempt]] };
    }
    default:
      return record.data;
  }
}

export function migrateChange(change: Change, format: number): Change {
  if (format > 1 || change.data === null) return change;
  // Format 1 did not say when a server was allocated, so any version before its last may have been free.
  const allocated = change.state === "Allocated" || change.state === "Reserved" ? change.version : undefined;
  const pool = change.kind === "Answer" && change.name.startsWith(ACROSS_FLEETS) ? change.name : change.pool;
  return { ...change, pool, data: dataFrom1(change), allocated } as StoredRecord;
}

export function migrateHeader<Header extends { format: number; gatewayRows?: number }>(header: Header): Header {
  return header.format > 1 ? header : { ...header, gatewayRows: (header as { news?: number }).news };
}
