import { z } from "zod";
import { flag, integer, intOrString, refused, text } from "./fields.js";
import { CANARY_STEPS_MAX, REPLICAS_MAX } from "./limits.js";
import { metadataPatchSchema } from "./metadata.js";

export const analysisArgumentSchema = z.object({
  name: text.describe("Replaces {{args.NAME}} in the metrics."),
  value: text.optional(),
  valueFrom: refused("valueFrom is not supported", "give the argument a value"),
});
export type AnalysisArgument = z.infer<typeof analysisArgumentSchema>;

export const dryRunSchema = z
  .array(z.object({ metricName: text.describe("A metric's name, or else a regular expression for names.") }))
  .describe("Metrics that are recorded but never count.");

const analysisReferenceSchema = z.object({
  templates: z
    .array(
      z.object({
        templateName: text.describe("An AnalysisTemplate in the same namespace."),
        clusterScope: refused("there are no cluster-wide templates", "put an AnalysisTemplate in this namespace"),
      }),
    )
    .min(1),
  args: z.array(analysisArgumentSchema).optional().describe("Values that beat the templates' own."),
  dryRun: dryRunSchema.optional(),
});
export type AnalysisReference = z.infer<typeof analysisReferenceSchema>;

const noService = refused(
  "a Fleet has no Services",
  "remove it: allocations follow the active set, and reach a preview by the label stadion.dev/role: preview",
);
const noAntiAffinity = refused("antiAffinity is not supported", "remove it, and use spec.scheduling: Distributed");
const noRouting = refused("a Fleet routes allocations itself", "remove it: setWeight is the share of allocations");
const noSuchStep = refused("this kind of step is not supported", "use setWeight, pause, analysis or setCanaryScale");

/** What BlueGreen and Canary have in common. */
const releaseFields = {
  scaleDownDelaySeconds: integer().optional().describe("How long a replaced set keeps its free servers. Default 30."),
  scaleDownDelayRevisionLimit: integer().optional().describe("The most sets that wait out that delay at once."),
  abortScaleDownDelaySeconds: integer()
    .optional()
    .describe("How long an aborted set keeps its free servers. Default 30; 0 keeps them indefinitely."),
  maxUnavailable: intOrString.optional().describe("Free servers that a restart may take away at once. Default 25%."),
  antiAffinity: noAntiAffinity,
};

// These three stay unset in a stored Fleet, because an unset scaleDownDelaySeconds differs from 30 in post-analysis.
export const DEFAULT_SCALE_DOWN_DELAY_SECONDS = 30;
export const DEFAULT_ABORT_SCALE_DOWN_DELAY_SECONDS = 30;
export const DEFAULT_MAX_UNAVAILABLE = "25%";
const DEFAULT_MAX_SURGE = "25%";

export const blueGreenSchema = z.object({
  previewReplicaCount: integer(0, REPLICAS_MAX).optional().describe("The preview's size until it is promoted."),
  autoPromotionEnabled: flag.default(true).describe("False waits for `stadion rollout promote`."),
  autoPromotionSeconds: integer().default(0).describe("How long to pause before promoting."),
  prePromotionAnalysis: analysisReferenceSchema.optional().describe("Must pass before the switch."),
  postPromotionAnalysis: analysisReferenceSchema.optional().describe("Runs after the switch; a failure switches back."),
  activeMetadata: metadataPatchSchema.optional().describe("Laid on the active set's servers."),
  previewMetadata: metadataPatchSchema.optional().describe("Laid on the preview set's servers."),
  ...releaseFields,
  activeService: noService,
  previewService: noService,
});
export type BlueGreenStrategy = z.infer<typeof blueGreenSchema>;

const canaryStepSchema = z.object({
  setWeight: integer(0, 100).optional().describe("The canary's share of allocations, in percent."),
  pause: z
    .object({ duration: intOrString.optional().describe("Seconds, or a text such as 10m. Unset waits for promote.") })
    .optional(),
  analysis: analysisReferenceSchema.optional().describe("The step ends when this passes."),
  setCanaryScale: z
    .object({
      replicas: integer(0, REPLICAS_MAX).optional(),
      weight: integer(0, 100).optional(),
      matchTrafficWeight: flag.optional(),
    })
    .optional()
    .describe("Sizes the canary without changing its share. Takes exactly one field."),
  experiment: noSuchStep,
  setHeaderRoute: noSuchStep,
  setMirrorRoute: noSuchStep,
  plugin: noSuchStep,
});
export type CanaryStep = z.infer<typeof canaryStepSchema>;

export const canarySchema = z.object({
  steps: z
    .array(canaryStepSchema)
    .max(CANARY_STEPS_MAX)
    .default([])
    .describe("Run in order. Each has exactly one key."),
  analysis: analysisReferenceSchema
    .extend({ startingStep: integer().optional().describe("The index of the step that starts it. Default 0.") })
    .optional()
    .describe("Runs in the background until the release ends."),
  dynamicStableScale: flag.default(false).describe("True shrinks the stable set as the canary grows."),
  canaryMetadata: metadataPatchSchema.optional().describe("Laid on the canary's servers."),
  stableMetadata: metadataPatchSchema.optional().describe("Laid on the stable set's servers."),
  ...releaseFields,
  trafficRouting: noRouting,
  pingPong: noRouting,
  canaryService: noService,
  stableService: noService,
  maxSurge: refused("a canary is sized by its weight", "remove it, or use a setCanaryScale step"),
});
export type CanaryStrategy = z.infer<typeof canarySchema>;

export const rollingUpdateSchema = z.object({
  maxSurge: intOrString.default(DEFAULT_MAX_SURGE).describe("Servers beyond replicas: a number, or 1% to 99%."),
  maxUnavailable: intOrString
    .default(DEFAULT_MAX_UNAVAILABLE)
    .describe("Ready servers that may be missing: a number, or 1% to 99%."),
});

export const strategyTypeSchema = z.enum(["RollingUpdate", "Recreate", "BlueGreen", "Canary"]);
export type StrategyType = z.infer<typeof strategyTypeSchema>;

/** Once admitted, the block named after `type` is present, except that Recreate needs none. */
export const strategySchema = z.object({
  type: strategyTypeSchema.default("RollingUpdate"),
  rollingUpdate: rollingUpdateSchema.optional().describe("Replaces free servers a few at a time."),
  recreate: z
    .object({ strict: flag.optional().describe("True starts no process until every older one has exited.") })
    .optional()
    .describe("Replaces all free servers at once."),
  blueGreen: blueGreenSchema.optional().describe("Fills a second set, then switches allocations to it in one step."),
  canary: canarySchema.optional().describe("Gives the new set a rising share of allocations."),
});
export type FleetStrategy = z.infer<typeof strategySchema>;
