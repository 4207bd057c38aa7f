/** What the API tells of a fleet's revisions. */
import type { AnalysisVerdict, ExpectedRelease, SetRole } from "./messages/index.js";
import type { RunPurpose } from "./records/index.js";
import type { FleetStatus, StrategyType } from "./resources/index.js";

export interface RevisionSummary {
  revision: number;
  set: string;
  role: SetRole;
  current: boolean;
  stable: boolean;
  /** Its last release was aborted. */
  aborted: boolean;
  /** One of its servers has been Ready. */
  proven: boolean;
  /** An undo that names no revision returns to this one. */
  undoTarget: boolean;
  createdAt: string;
  /** The credential that last made it current. Absent if that was before authors were kept. */
  author?: string;
  /** `kubernetes.io/change-cause`, of the Fleet or of the ConfigMap whose change made it. */
  changeCause?: string;
  /** An undo made it current, and this was its number until then. */
  undoneTo?: number;
  /** A change of this ConfigMap made it current. */
  configMap?: string;
  ready: number;
  starting: number;
  held: number;
  /** The free servers that its set is to have. */
  freeTarget: number;
  /** Empty if the template was dropped for its size. Undo cannot return to such a revision. */
  images: string[];
  analyses: { name: string; purpose: RunPurpose; verdict: AnalysisVerdict | "Pending"; message?: string }[];
}

export interface ChangePlan {
  revision: number;
  /** The write makes that revision; `returnsTo` is the earlier one with the same template. */
  newRevision: boolean;
  returnsTo?: number;
  strategy: StrategyType;
  /** The release skips its pauses, steps and analyses. */
  fastTracked: boolean;
  serversToStart: number;
  serversToStop: number;
  matchesThatStay: number;
}

/** The gate that a caller was shown, for a verb's `expect`. */
export function releaseSeenIn(status: FleetStatus, paused = false): ExpectedRelease {
  return { revision: status.currentRevision, step: status.currentStepIndex, state: status.releaseState, paused };
}
