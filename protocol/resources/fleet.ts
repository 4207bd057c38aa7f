import { z } from "zod";
import { analysisPhaseSchema } from "./analysis.js";
import { flag, int64, integer, text, timestamp } from "./fields.js";
import { gameServerSetSpecSchema, replicaCountsSchema } from "./game-server-set.js";
import { REVISION_HISTORY_MAX } from "./limits.js";
import { AGONES_API_VERSION, resourceSchema } from "./metadata.js";
import { strategySchema } from "./strategy.js";

const fleetSpecSchema = gameServerSetSpecSchema.extend({
  strategy: strategySchema.prefault({}).describe("How a new template replaces the old one."),
  paused: flag.optional().describe("True halts a release. Scaling goes on."),
  revisionHistoryLimit: integer(0, REVISION_HISTORY_MAX).default(10).describe("Old revisions kept for undo."),
  rollbackWindow: z
    .object({ revisions: integer() })
    .optional()
    .describe("A return to one of this many once-stable revisions skips pauses and analysis."),
  progressDeadlineSeconds: integer(1).default(600).describe("Longest wait without progress before Degraded."),
  progressDeadlineAbort: flag.optional().describe("True aborts a release that passes that deadline."),
  releaseOnConfigChange: flag.optional().describe("True makes the template's ConfigMaps part of a revision."),
  restartAt: timestamp.optional().describe("From this time, free servers made before it are replaced."),
});
export type FleetSpec = z.infer<typeof fleetSpecSchema>;

export const RELEASE_STATES = [
  "Stable",
  "Previewing",
  "PreAnalysis",
  "AwaitingPromotion",
  "Stepping",
  "ScalingUp",
  "PostAnalysis",
  "Inconclusive",
  "Aborted",
] as const;

export const fleetPhaseSchema = z.enum(["Healthy", "Progressing", "Paused", "Degraded"]);
export type FleetPhase = z.infer<typeof fleetPhaseSchema>;

const pauseConditionSchema = z.object({
  reason: z.enum(["BlueGreenPause", "CanaryPauseStep", "InconclusiveAnalysis"]),
  startTime: timestamp,
});
export type PauseCondition = z.infer<typeof pauseConditionSchema>;

const fleetConditionSchema = z.object({
  type: z.enum(["Available", "Progressing", "Paused", "Completed", "Healthy", "Ready", "Reconciling", "Stalled"]),
  status: z.enum(["True", "False", "Unknown"]),
  reason: text,
  message: text,
  lastTransitionTime: timestamp,
});
export type FleetCondition = z.infer<typeof fleetConditionSchema>;

const runSummarySchema = z.object({ name: text, status: analysisPhaseSchema, message: text.optional() });
export type RunSummary = z.infer<typeof runSummarySchema>;

const fleetStatusSchema = replicaCountsSchema.extend({
  allocations: int64.optional().describe("Times that one of its servers has become Allocated. A join is not one."),
  phase: fleetPhaseSchema.optional().describe("The release in one word."),
  message: text.optional().describe("What the fleet is waiting for."),
  releaseState: z.enum(RELEASE_STATES).optional().describe("The state of the release chart."),
  observedGeneration: int64.optional().describe("The metadata.generation that this status reflects."),
  currentRevision: integer().optional().describe("The revision that matches spec.template."),
  stableRevision: integer().optional().describe("The last revision to finish a release."),
  activeRevision: integer().optional().describe("The revision that takes ordinary allocations."),
  previewRevision: integer().optional().describe("The revision that takes preview allocations."),
  updatedReplicas: integer().optional().describe("Servers of the current revision."),
  updatedReadyReplicas: integer().optional().describe("Ready servers of the current revision."),
  pauseConditions: z.array(pauseConditionSchema).optional().describe("Why the release is paused, and since when."),
  abort: flag.optional(),
  abortedAt: timestamp.optional(),
  promoteFull: flag.optional(),
  restartedAt: timestamp.optional().describe("The last spec.restartAt that was carried out."),
  currentStepIndex: integer().optional().describe("The canary step in hand, from 0."),
  blueGreen: z
    .object({
      scaleUpPreviewCheckPoint: flag.optional(),
      prePromotionAnalysisRunStatus: runSummarySchema.optional(),
      postPromotionAnalysisRunStatus: runSummarySchema.optional(),
    })
    .optional(),
  canary: z
    .object({
      weight: integer(0, 100).optional(),
      currentStepAnalysisRunStatus: runSummarySchema.optional(),
      currentBackgroundAnalysisRunStatus: runSummarySchema.optional(),
    })
    .optional(),
  conditions: z.array(fleetConditionSchema).optional(),
});
export type FleetStatus = z.infer<typeof fleetStatusSchema>;

export const fleetSchema = resourceSchema(AGONES_API_VERSION, "Fleet", {
  spec: fleetSpecSchema.describe("How many servers of which template, and how to release a new one."),
  status: fleetStatusSchema.optional().describe("How many servers there are, and how far the release is."),
}).describe("A warm pool of GameServers to allocate from.");
export type Fleet = z.infer<typeof fleetSchema>;
