/** What the console's routes answer with. The page imports this file, so it imports only types. */
import type { ChartState } from "./chart.js";
import type { Cause } from "./explanation.js";
import type { CanaryStep, FleetStatus, HostSpec, HostStatus } from "./resources/index.js";
import type { RevisionSummary } from "./revisions.js";

export const API_ROOT = "/console/api";
export const ASSETS_ROOT = "/console/assets";
/** No form can set a header, and no script of another origin may without a preflight, which is never granted. */
export const SAME_PAGE_HEADER = "x-stadion-console";

/** Why a request without a session is refused. Any other 401 says why a session has ended. */
export const NOT_SIGNED_IN = "this browser is not signed in";

/**
 * A page stops being live once the gateway, NATS, the journal or a shard has been silent for `silenceMs`. With the
 * times between two looks, that is within 2 s.
 */
export const PULSE = { silenceMs: 1400, everyMs: 250, tickMs: 100 };

/** Whether what the gateway knows is current. */
export interface Pulse {
  /** False without a `cause` while it is still finding out. */
  isLive: boolean;
  cause?: string;
  /** With a cause, how long ago all was last heard. Absent if it never was. */
  ageMs?: number;
}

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
  /** What its state leaves out, such as that a host is Draining. */
  mark?: string;
  revision?: number;
}

/** A fleet during one stretch of time, which ends at `at`. */
export interface Sample {
  at: number;
  ready: number;
  allocated: number;
  allocationsPerSecond: number;
  /** The fleet was out of the gateway's sight for some of that time, so the numbers say nothing. */
  unseen?: boolean;
}

export interface FleetRow {
  namespace: string;
  name: string;
  state: string;
  strategy: string;
  replicas: number;
  createdAt: number;
  status: FleetStatus;
  /** Of all its sets. `status` leaves out the free servers that a release has duplicated. */
  ready: number;
  allocated: number;
  samples: Sample[];
  /** A set that cannot fill, servers on silent hosts, or an autoscaler that cannot give the size that is needed. */
  trouble?: { state: string; message: string };
}

export interface Overview {
  fleets: Page<FleetRow>;
  /** As in `ClusterView`. */
  causes: Cause[];
  totals: {
    fleets: number;
    troubled: number;
    ready: number;
    /** Those of `ready` that no allocation can get. */
    readyOnSilentHosts: number;
    allocated: number;
    hosts: number;
    hostsReady: number;
  };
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
  pause: { verb: "pause" },
  resume: { verb: "resume" },
  retry: { verb: "retry" },
  undo: { verb: "undo" },
} as const;
export type ReleaseAction = keyof typeof RELEASE_REQUESTS;

export interface FleetView extends FleetRow {
  counts: StateCounts;
  sets: SetRow[];
  revisions: RevisionSummary[];
  /** The earlier revisions whose templates are kept. */
  undoChoices: number[];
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

/** What a host's state leaves out: a Ready host with one of these marks takes no new server. */
export function markOfHost({ drain, unschedulable }: HostSpec): string | undefined {
  return drain ? "Draining" : unschedulable ? "Cordoned" : undefined;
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
  hostsSilent: number;
  /** Trouble under the whole cluster: with a NATS node, the journal's disks, the history or a certificate. */
  causes: Cause[];
  /** Newest first. */
  handovers: Handover[];
}
