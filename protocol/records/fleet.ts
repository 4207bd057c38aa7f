import type { ReplyRoute } from "../codec.js";
import type { AnalysisVerdict } from "../messages/analysis.js";
import type { PoolPlan, PoolReport, SetReport } from "../messages/pool.js";
import type { SizeRule } from "../messages/sizing.js";
import type { FleetSpec, FleetStatus, GameServerTemplate } from "../resources/index.js";
import type { Reason, StoredMeta } from "./meta.js";

/** A set, as the pool last reported it. */
export interface RevisionCounts {
  ready: number;
  starting: number;
  unplaced: number;
  held: number;
  /** Every server with a record, also those that are ending or lost. */
  servers: number;
  freeTarget: number;
  stale: number;
  ordinaryAllocations: number;
  reason?: Reason;
  obstacle?: SetReport["obstacle"];
  lastFailure?: Reason;
}

/** A ConfigMap's values, which a ConfigSnapshot holds under this digest. Without one, the ConfigMap does not exist. */
export interface ConfigVersion {
  name: string;
  digest?: string;
}

/** What a Fleet with `releaseOnConfigChange` knows of the ConfigMaps that it uses. */
export interface ConfigWatch {
  seen: ConfigVersion[];
  /** The number of the latest round of questions. Only the first answer to each of them counts, so none is out of order. */
  round: number;
  awaited: string[];
  checkAt: number;
  /** Who asked for this round, where the ConfigMap itself cannot say: they deleted it, or released its old values. */
  asker?: { configMap: string; by: string };
}

/** How a revision last became the current one. */
export interface RevisionOrigin {
  /** A credential's name. */
  by?: string;
  cause?: string;
  /** An undo returned to it, and this was its number until then. */
  undoneTo?: number;
  /** A change of this ConfigMap made it. */
  configMap?: string;
}

export interface Revision {
  number: number;
  /** The name and uid of its set. The name stays when a return to the template gives it a new number. */
  set: string;
  uid: string;
  createdAt: number;
  /** Absent once the history has outgrown its byte limit. The fingerprint still recognises a return to it. */
  template?: GameServerTemplate;
  fingerprint: string;
  bytes: number;
  /** Under `releaseOnConfigChange`, the values that its servers get. A ConfigMap is missing until it has been read. */
  config?: ConfigVersion[];
  origin?: RevisionOrigin;
  /** How often `retry` has started its release over. */
  retries?: number;

  /** Its set is in the plan. */
  planned?: boolean;
  counts?: RevisionCounts;
  /** One of its servers has been Ready. */
  proven?: boolean;
  /** The number under which it last became stable. */
  stableAs?: number;
  /** It was replaced while its release was aborted, and has not been stable since. */
  aborted?: boolean;
  /** It was aborted, or has never been open to ordinary allocations: its matches stay out of their reach. */
  previewOnly?: boolean;
  /** `undo --now` left it: nobody may allocate its servers again. */
  closed?: boolean;
  /** The rolling update in hand is replacing its free servers. */
  outgoing?: boolean;
  /** It keeps a full pool until then. */
  scaleDownAt?: number;
}

export interface Abort {
  at: number;
  cause: string;
  /** The AnalysisRun that caused it. */
  run?: string;
  /** The aborted set's size until `scaleDownAt`, which is fixed once the stable set has filled. */
  size: SizeRule;
  scaleDownAt?: number;
}

/** One try at releasing the current revision. A new template or a retry replaces all of it, so nothing lingers. */
export interface Attempt {
  /** Ordinary allocations that the awaited set had served when the present state or step began. */
  allocationsBefore: number;
  fastTrack?: "return" | "promote-full";
  /** The preview has passed its gates, so its set grows to a whole pool. */
  checkpoint?: boolean;
  step?: number;
  weight?: number;
  pausedAt?: number;
  inconclusiveAt?: number;
  abort?: Abort;
  /** A rolling update on a busy fleet lets allocations use up the old Ready servers. */
  oldFirst?: boolean;
  /** The progress deadline's clock, while a set is awaited. */
  progress?: { peak: number; since: number; suspendedAt?: number; exceeded?: boolean };
}

export type RunPurpose = "pre" | "post" | "step" | "background";

export interface FleetRun {
  name: string;
  set: string;
  purpose: RunPurpose;
  step?: number;
  /** Only a `current` run can pass a gate, abort or halt. */
  relevance: "current" | "past" | "discarded";
  /** Absent until the run has reported. */
  verdict?: AnalysisVerdict;
  message?: string;
}

/** A request that is answered once the pool has taken the plan that carries it out. */
export interface AwaitedReply {
  route: ReplyRoute;
  kind: "verb" | "update" | "delete" | "config";
  plan?: number;
  giveUpAt: number;
}

export interface Follower {
  name: string;
  until: number;
  /** The number of its last `fleet.scale`, and the count that this rested on. */
  scaleNumber?: number;
  allocatedSeen?: number;
  /** The last `autoscaler.fleetSeen` that it has confirmed. */
  seen?: number;
}

export type PlanBody = Omit<PoolPlan, "type" | "number" | "fleetUid">;

export interface FleetData {
  meta: StoredMeta;
  spec: FleetSpec;
  status: FleetStatus;

  /** Lowest number first, so the last one is current. */
  revisions: Revision[];
  /** Names of sets. */
  active: string;
  stable: string;
  attempt: Attempt;
  /** The active set was made so without being filled or without ever running a server, and has not filled since. */
  neverFilled?: boolean;
  /** A user has raised `spec.replicas`, and the fleet has not filled since. The number is of that set's allocations. */
  growing?: { set: string; allocationsBefore: number };
  /** `spec.restartAt`, and how far it has got. `restartBefore` is that time as a number, from when it has come. */
  restart?: {
    at: string;
    phase: "waiting" | "replacing" | "done" | "cancelled";
    restartBefore?: number;
    allocationsBefore?: number;
  };
  close?: PoolPlan["close"];
  /** Who asked for an `if-idle` close, and by which verb. */
  deleteAsked?: { by?: string; via?: string };
  endedBy?: PoolPlan["endedBy"];
  config?: ConfigWatch;

  /** The last plan, without templates; `creates` names the sets whose template goes with it. */
  plan?: { number: number; body: PlanBody; creates: string[] };
  report?: Pick<PoolReport, "number" | "plan" | "waiting" | "closedRoom" | "isAtQuota" | "closed">;
  /** By set, the matches that `status.allocations` already includes. */
  matchesCounted?: Record<string, number>;

  runs: FleetRun[];
  runsStarted: number;
  replies: AwaitedReply[];
  followers: Follower[];
  /** What followers were last shown. */
  shown?: { number: number; fingerprint: string };
  wakeAt?: number;
}
