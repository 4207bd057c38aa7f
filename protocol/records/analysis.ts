import type { AnalysisRunSpec, AnalysisRunStatus } from "../resources/index.js";
import type { StoredMeta } from "./meta.js";

export interface AnalysisRunData {
  meta: StoredMeta;
  spec: AnalysisRunSpec;
  status: AnalysisRunStatus;
}
