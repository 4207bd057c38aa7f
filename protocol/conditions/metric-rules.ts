import type { AnalysisMetric, AnalysisProvider } from "../resources/analysis.js";
import { parseDuration } from "../resources/durations.js";
import { conditionError } from "./conditions.js";
import { jsonPathError } from "./json-path.js";
import { hasPlaceholder, possibleConditions } from "./metric-arguments.js";

/** Every measurement rewrites the run's record. */
export const MEASUREMENT_INTERVAL_MS_MIN = 100;
export const PROVIDER_TIMEOUT_SECONDS_MAX = 3600;

const LIMIT_DEFAULTS = {
  count: 0,
  failureLimit: 0,
  inconclusiveLimit: 0,
  consecutiveErrorLimit: 4,
  consecutiveSuccessLimit: 0,
};
export type MetricLimits = typeof LIMIT_DEFAULTS;
const LIMIT_FIELDS = Object.keys(LIMIT_DEFAULTS) as (keyof MetricLimits)[];
const HEADER_NAME = /^[-!#$%&'*+.^_`|~0-9A-Za-z]+$/;

export interface MetricProblem {
  /** Relative to the metric. */
  field: string;
  message: string;
}

/** The limits with their defaults. `count` is Infinity for a metric that goes on, and what is no number is NaN. */
export function metricLimits(metric: AnalysisMetric): MetricLimits {
  const limits = { ...LIMIT_DEFAULTS };
  for (const field of LIMIT_FIELDS) {
    const written = String(metric[field] ?? limits[field]);
    limits[field] = /^-?\d{1,10}$/.test(written) ? Number(written) : NaN;
  }
  if (limits.count === 0) limits.count = metric.interval ? Infinity : 1;
  return limits;
}

// A limit that waits for an argument is NaN, and so fails none of the comparisons below.
function* limitProblems(metric: AnalysisMetric): Generator<MetricProblem> {
  const limits = metricLimits(metric);
  for (const field of LIMIT_FIELDS) {
    const least = field === "failureLimit" ? -1 : 0;
    if (!hasPlaceholder(metric[field]) && !(limits[field] >= least)) {
      yield { field, message: `must be a whole number, ${least} or more` };
    }
  }
  const { count, failureLimit, inconclusiveLimit, consecutiveSuccessLimit } = limits;
  const needed = Math.max(0, failureLimit) + consecutiveSuccessLimit;
  if (count > 1 && !metric.interval) yield { field: "interval", message: "is required when count is above 1" };
  if (failureLimit === -1 && consecutiveSuccessLimit === 0) {
    yield { field: "failureLimit", message: "may be -1 only with a consecutiveSuccessLimit, or nothing can fail" };
  }
  if (count < inconclusiveLimit) {
    yield { field: "count", message: `must be at least inconclusiveLimit, which is ${inconclusiveLimit}` };
  }
  if (count < needed) {
    yield { field: "count", message: `must be at least failureLimit plus consecutiveSuccessLimit, which is ${needed}` };
  }
}

function* timeProblems(metric: AnalysisMetric): Generator<MetricProblem> {
  for (const [field, leastMs] of [
    ["initialDelay", 0],
    ["interval", MEASUREMENT_INTERVAL_MS_MIN],
  ] as const) {
    const written = metric[field];
    if (written && !hasPlaceholder(written) && (parseDuration(written) ?? -1) < leastMs) {
      yield { field, message: `must be a duration such as 30s or 5m${leastMs ? `, at least ${leastMs}ms` : ""}` };
    }
  }
}

function* conditionProblems(metric: AnalysisMetric): Generator<MetricProblem> {
  for (const field of ["successCondition", "failureCondition"] as const) {
    const written = metric[field];
    const errors = written ? possibleConditions(written).map(conditionError) : [undefined];
    if (!errors.includes(undefined)) yield { field, message: `is not a valid condition: ${errors[0]}` };
  }
}

export function isHttpUrl(text: string): boolean {
  return URL.canParse(text) && ["http:", "https:"].includes(new URL(text).protocol);
}

function* requestProblems(
  name: string,
  [urlField, url]: [string, string],
  [timeoutField, timeoutSeconds = 0]: [string, number | undefined],
  headers: { key: string }[] = [],
): Generator<MetricProblem> {
  if (!hasPlaceholder(url) && !isHttpUrl(url)) {
    yield { field: `provider.${name}.${urlField}`, message: "must be an http:// or https:// URL" };
  }
  if (timeoutSeconds > PROVIDER_TIMEOUT_SECONDS_MAX) {
    yield { field: `provider.${name}.${timeoutField}`, message: `must be ${PROVIDER_TIMEOUT_SECONDS_MAX} or less` };
  }
  for (const [index, { key }] of headers.entries()) {
    if (hasPlaceholder(key) || HEADER_NAME.test(key)) continue;
    yield {
      field: `provider.${name}.headers[${index}].key`,
      message: "must be a header's name, such as Authorization",
    };
  }
}

function* providerProblems({ web, prometheus, fleetHealth }: AnalysisProvider): Generator<MetricProblem> {
  if ([web, prometheus, fleetHealth].filter(Boolean).length !== 1) {
    yield { field: "provider", message: "must have exactly one of web, prometheus and fleetHealth" };
  }
  if (prometheus) {
    const { address, timeout, headers, query } = prometheus;
    yield* requestProblems("prometheus", ["address", address], ["timeout", timeout], headers);
    if (!query.trim()) yield { field: "provider.prometheus.query", message: "must be a PromQL query" };
  }
  if (!web) return;
  yield* requestProblems("web", ["url", web.url], ["timeoutSeconds", web.timeoutSeconds], web.headers);
  const [hasText, hasJson] = [Boolean(web.body), web.jsonBody !== undefined];
  if (hasText && hasJson) yield { field: "provider.web.jsonBody", message: "may not be given with body: remove one" };
  if ((hasText || hasJson) && (web.method ?? "GET") === "GET") {
    yield { field: "provider.web.method", message: "must be POST or PUT for a request with a body" };
  }
  const pathError = web.jsonPath && !hasPlaceholder(web.jsonPath) && jsonPathError(web.jsonPath);
  if (pathError) yield { field: "provider.web.jsonPath", message: `is not a path such as {$.a.b}: ${pathError}` };
}

/** Checked when a template is applied, as far as its arguments allow, and again when a run has filled them in. */
export function metricProblems(metric: AnalysisMetric): MetricProblem[] {
  return [
    ...timeProblems(metric),
    ...limitProblems(metric),
    ...conditionProblems(metric),
    ...providerProblems(metric.provider),
  ];
}
