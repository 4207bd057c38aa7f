/** What the console's routes answer with. The page imports this file, so it holds only types and names. */
import type { ChartState } from "./chart.js";
import type { CanaryStep, FleetStatus, HostSpec, HostStatus } from "./resources/index.js";
import type { RevisionSummary } from "./revisions.js";

export const API_ROOT = "/console/api";
export const ASSETS_ROOT = "/console/assets";
/** No form can set a header, and no script of another origin may without a preflight, which is never granted. */
export const SAME_PAGE_HEADER = "x-stadion-console";

export const LISTED_KINDS = [
  "Fleet",
  "Pool",
  "GameServerSet",
  "GameServer",
  "FleetAutoscaler",
  "AnalysisRun",
  "Host",
  "HostPool",
  "Shard",
] as const;
export type ListedKind = (typeof LISTED_KINDS)[number];

export interface Session {
  name: string;
  role: string;
  version: string;
}

export type Charts = Record<string, ChartState>;

export interface Page<Row> {
  rows: Row[];
  /** How many match, and how many of them come before this page. */
  total: number;
  offset: number;
}

export interface ActorRow {
  kind: ListedKind;
  namespace: string;
  name: string;
  state: string;
  fleet?: string;
  host?: string;
  address?: string;
  since?: number;
  note?: string;
}

/** A fleet during one stretch of time, which ends at `at`. */
export interface Sample {
  at: number;
  ready: number;
  allocated: number;
  allocationsPerSecond: number;
}

export interface FleetRow {
  namespace: string;
  name: string;
  state: string;
  strategy: string;
  replicas: number;
  createdAt: number;
  status: FleetStatus;
  samples: Sample[];
  /** Why one of its sets cannot fill. */
  trouble?: string;
}

export interface Overview {
  fleets: Page<FleetRow>;
  totals: { fleets: number; troubled: number; ready: number; allocated: number; hosts: number; hostsReady: number };
}

export type StateCounts = Record<string, number>;

export interface SetRow {
  name: string;
  state: string;
  revision?: number;
  role?: string;
  note?: string;
  counts: StateCounts;
}

export interface EventLine {
  at: number;
  warning?: boolean;
  reason: string;
  message: string;
  count: number;
}

export const RELEASE_REQUESTS = {
  promote: { verb: "promote" },
  promoteFull: { verb: "promote", full: true },
  abort: { verb: "abort" },
  retry: { verb: "retry" },
  undo: { verb: "undo" },
} as const;
export type ReleaseAction = keyof typeof RELEASE_REQUESTS;

export interface FleetView extends FleetRow {
  counts: StateCounts;
  sets: SetRow[];
  revisions: RevisionSummary[];
  steps?: CanaryStep[];
  /** `spec.paused`. */
  paused?: boolean;
  /** Why each action cannot be taken now, by this caller. One that can be has no entry. */
  refusals: Partial<Record<ReleaseAction, string>>;
  autoscalers: string[];
  /** Newest first. */
  ended: ActorRow[];
  events: EventLine[];
}

export interface HostRow extends HostSpec, Omit<HostStatus, "state"> {
  name: string;
  state: string;
}

export interface SupervisorRow {
  name: string;
  state: "Serving" | "Leaving" | "Silent";
  shards: { number: number; state: string }[];
}

/** Shards that passed from one supervisor to another at about one time. */
export interface Handover {
  at: number;
  from: string;
  to: string;
  shards: number[];
}

export interface ClusterView {
  hosts: Page<HostRow>;
  supervisors: SupervisorRow[];
  shardCount: number;
  shardsServing: number;
  /** Newest first. */
  handovers: Handover[];
}
