import type { Labels } from "../resources/index.js";

/** From a Fleet, to a run that it names, and again until the run reports. It creates the run. */
export interface AnalysisStart {
  type: "analysis.start";
  fleet: { name: string; uid: string };
  /** `templates`, `args` and `dryRun`, as the Fleet's strategy has them. */
  templates: string[];
  args: Labels;
  dryRunMetrics: string[];
  /** The sets that the `fleetHealth` provider reads, in the Fleet's pool. */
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

export type AnalysisMessage = AnalysisStart | AnalysisStop | AnalysisReported | { type: "analysis.reportSeen" };
