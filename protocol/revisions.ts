/** What the API tells of a fleet's revisions. */
import type { AnalysisVerdict, SetRole } from "./messages/index.js";
import type { RunPurpose } from "./records/index.js";
import type { StrategyType } from "./resources/index.js";

export interface RevisionSummary {
  revision: number;
  set: string;
  role: SetRole;
  current: boolean;
  stable: boolean;
  createdAt: string;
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
