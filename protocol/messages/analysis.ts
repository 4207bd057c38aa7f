import type { OutcomeCounts } from "../records/pool.js";
import type { Labels } from "../resources/index.js";

/** From a Fleet, to a run that it names, and again until the run reports. It creates the run. */
export interface AnalysisStart {
  type: "analysis.start";
  fleet: { name: string; uid: string };
  /** `templates`, `args` and `dryRun`, as the Fleet's strategy has them. */
  templates: string[];
  args: Labels;
  dryRunMetrics: string[];
  /** The sets that the `fleetHealth` and `matches` providers read, in the Fleet's pool. */
  sets: { current: string; stable: string };
  labels?: Labels;
}

/** From a Fleet. `cancel` ends a run that is still going; `discard` removes it. Both are answered with a report. */
export type AnalysisStop = { type: "analysis.cancel" } | { type: "analysis.discard" };

export type AnalysisVerdict = "Running" | "Successful" | "Failed" | "Error" | "Inconclusive" | "Cancelled";

/** From a run: in answer to each message of its Fleet, and when it ends, then again until `analysis.reportSeen`. */
export interface AnalysisReported {
  type: "fleet.analysisReported";
  fleetUid: string;
  run: string;
  verdict: AnalysisVerdict;
  message?: string;
}

/** From a run, to its Fleet's pool. */
export interface PoolCountMatches {
  type: "pool.countMatches";
  id: string;
  sets: AnalysisStart["sets"];
}

export interface RevisionMatches {
  running: number;
  outcomes: OutcomeCounts;
}

export interface MatchesCounted {
  type: "analysis.matchesCounted";
  id: string;
  current: RevisionMatches;
  stable: RevisionMatches;
}

export type AnalysisMessage =
  PoolCountMatches | MatchesCounted | AnalysisStart | AnalysisStop | AnalysisReported | { type: "analysis.reportSeen" };
