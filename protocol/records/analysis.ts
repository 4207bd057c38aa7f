import type { AnalysisStart } from "../messages/analysis.js";
import type { SetStatus } from "../messages/pool.js";
import type { AnalysisRunSpec, AnalysisRunStatus, AnalysisTemplateSpec } from "../resources/index.js";
import type { StoredMeta } from "./meta.js";
import type { OutcomeCounts } from "./pool.js";

export type RevisionSide = keyof AnalysisStart["sets"];

/** A set's running totals, and the servers that were alive, when a run began. */
export type HealthBaseline = Pick<SetStatus, "created" | "failures" | "allocations"> & { alive: number };

/** A metric that has no verdict yet. */
export interface MetricTimer {
  /** When to measure; or, while a measurement is under way, when to take it as lost and ask again. */
  dueAt: number;
  underWay?: { id: string; since: number };
}

export interface AnalysisRunData {
  meta: StoredMeta;
  spec: AnalysisRunSpec;
  status: AnalysisRunStatus;
  fleet: AnalysisStart["fleet"];
  sets: AnalysisStart["sets"];
  /** What the Fleet asked for, and the templates fetched so far. Dropped once they are merged into `spec`. */
  request?: Pick<AnalysisStart, "templates" | "args" | "dryRunMetrics"> & {
    fetched: { name: string; spec: AnalysisTemplateSpec }[];
  };
  baselines: Partial<Record<RevisionSide, HealthBaseline>>;
  /** How the stable revision's matches had ended when they were first counted. */
  stableBefore?: OutcomeCounts;
  /** In the order of `spec.metrics`; null for a metric that is done. */
  timers: (MetricTimer | null)[];
  /** The Fleet has acknowledged the verdict. */
  verdictSeen?: boolean;
  /** When to make sure that the Fleet still exists. */
  fleetCheckAt: number;
}
