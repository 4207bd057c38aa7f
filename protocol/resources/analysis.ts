import { z } from "zod";
import { flag, integer, intOrString, noted, refused, text, timestamp } from "./fields.js";
import { ANALYSIS_METRICS_MAX } from "./limits.js";
import { resourceSchema, STADION_API_VERSION } from "./metadata.js";
import { analysisArgumentSchema, dryRunSchema } from "./strategy.js";

const headersSchema = noted(z.array(z.object({ key: text, value: text })), { secret: true }).optional();
const insecure = flag.optional().describe("True skips the check of the server's certificate.");
const authentication = refused("authentication is not supported", "send the credential in headers");
const noSuchProvider = refused("this provider is not supported", "use web, prometheus, fleetHealth or matches");

const webProviderSchema = z.object({
  url: text,
  method: z.enum(["GET", "POST", "PUT"]).optional().describe("Default GET."),
  headers: headersSchema,
  body: text.optional(),
  jsonBody: z.unknown().optional(),
  timeoutSeconds: integer().optional().describe("Default 10."),
  jsonPath: text.optional().describe("Which part of the answer is the result, written {$.a.b}."),
  insecure,
  authentication,
});
export type WebProvider = z.infer<typeof webProviderSchema>;

const prometheusProviderSchema = z.object({
  address: text,
  query: text.describe("An instant query."),
  timeout: integer().optional().describe("In seconds. Default 30."),
  headers: headersSchema,
  insecure,
  authentication,
  rangeQuery: refused("range queries are not supported", "use an instant query, with a function such as avg_over_time"),
});
export type PrometheusProvider = z.infer<typeof prometheusProviderSchema>;

const matchesProviderSchema = z.object({
  minMatches: intOrString.optional().describe("The fewest matches, played to their end, that can pass. Default 50."),
  maxIncrease: noted(z.union([z.number(), text]), { expected: "a number such as 0.02" })
    .optional()
    .describe("How far the share that crashes may be above the stable revision's. Default 0.02, which is 2 in 100."),
  countEnded: flag.optional().describe("True counts a match that somebody ended as a good one."),
});
export type MatchesProvider = z.infer<typeof matchesProviderSchema>;

const analysisProviderSchema = z.object({
  web: webProviderSchema.optional().describe("The result is the answer to an HTTP request."),
  prometheus: prometheusProviderSchema.optional().describe("The result is a number, or a list of numbers."),
  fleetHealth: z
    .object({ revision: z.enum(["current", "stable"]).optional().describe("Default current.") })
    .optional()
    .describe("The result has ready, allocated, reserved, allocations, failures, observed and failureRate."),
  matches: matchesProviderSchema
    .optional()
    .describe("Compares the share of matches that crash with the stable revision's. It takes no conditions."),
  job: refused("the job provider is not supported", "run the test program behind a web provider"),
  datadog: noSuchProvider,
  newRelic: noSuchProvider,
  wavefront: noSuchProvider,
  kayenta: noSuchProvider,
  cloudWatch: noSuchProvider,
  graphite: noSuchProvider,
  influxdb: noSuchProvider,
  skywalking: noSuchProvider,
  plugin: noSuchProvider,
});
export type AnalysisProvider = z.infer<typeof analysisProviderSchema>;

// Counts and limits may be text, so that they can hold {{args.NAME}}.
const analysisMetricSchema = z.object({
  name: text,
  initialDelay: text.optional().describe("Time before the first measurement, such as 30s."),
  interval: text.optional().describe("Time between measurements. Unset measures once."),
  count: intOrString.optional().describe("How many measurements. Unset with an interval goes on until cancelled."),
  successCondition: text.optional().describe("An expression over `result`."),
  failureCondition: text.optional().describe("An expression over `result`. Tested first."),
  failureLimit: intOrString.optional().describe("Failed measurements allowed. Default 0; -1 turns the limit off."),
  inconclusiveLimit: intOrString.optional().describe("Inconclusive measurements allowed. Default 0."),
  consecutiveErrorLimit: intOrString.optional().describe("Errors in a row allowed. Default 4."),
  consecutiveSuccessLimit: intOrString.optional().describe("Successes in a row that pass the metric. 0 is off."),
  provider: analysisProviderSchema.describe("Where the result comes from. Takes exactly one field."),
});
export type AnalysisMetric = z.infer<typeof analysisMetricSchema>;

const analysisTemplateSpecSchema = z.object({
  args: z.array(analysisArgumentSchema).optional().describe("Arguments, with their default values."),
  metrics: z.array(analysisMetricSchema).min(1).max(ANALYSIS_METRICS_MAX).describe("What to measure."),
  dryRun: dryRunSchema.optional(),
});
export type AnalysisTemplateSpec = z.infer<typeof analysisTemplateSpecSchema>;

export const analysisTemplateSchema = resourceSchema(STADION_API_VERSION, "AnalysisTemplate", {
  spec: analysisTemplateSpecSchema,
}).describe("Measurements that decide whether a release goes on.");
export type AnalysisTemplate = z.infer<typeof analysisTemplateSchema>;

export const analysisPhaseSchema = z.enum([
  "Pending",
  "Running",
  "Successful",
  "Failed",
  "Error",
  "Inconclusive",
  "Cancelled",
]);

const analysisRunSpecSchema = analysisTemplateSpecSchema.extend({
  metrics: z.array(analysisMetricSchema).describe("The metrics of all its templates, as they were at the start."),
  terminate: flag.optional().describe("True once the run has been cancelled."),
});
export type AnalysisRunSpec = z.infer<typeof analysisRunSpecSchema>;

const measurementSchema = z.object({
  phase: analysisPhaseSchema,
  value: text.optional(),
  message: text.optional(),
  metadata: z.object({ warnings: text.describe("What Prometheus warned of, such as a partial answer.") }).optional(),
  startedAt: timestamp.optional(),
  finishedAt: timestamp.optional(),
});
export type Measurement = z.infer<typeof measurementSchema>;

const metricResultSchema = z.object({
  name: text,
  phase: analysisPhaseSchema,
  message: text.optional(),
  dryRun: flag.optional(),
  measurements: z.array(measurementSchema).describe("The last ten."),
  count: integer(),
  successful: integer(),
  failed: integer(),
  inconclusive: integer(),
  error: integer(),
  consecutiveError: integer(),
  consecutiveSuccess: integer(),
});
export type MetricResult = z.infer<typeof metricResultSchema>;

export const analysisRunStatusSchema = z.object({
  phase: analysisPhaseSchema,
  message: text.optional(),
  startedAt: timestamp.optional(),
  completedAt: timestamp.optional(),
  metricResults: z.array(metricResultSchema).optional(),
});
export type AnalysisRunStatus = z.infer<typeof analysisRunStatusSchema>;

export const analysisRunSchema = resourceSchema(STADION_API_VERSION, "AnalysisRun", {
  spec: analysisRunSpecSchema,
  status: analysisRunStatusSchema.optional(),
}).describe("One run of AnalysisTemplates in a release, with its measurements.");
export type AnalysisRun = z.infer<typeof analysisRunSchema>;
