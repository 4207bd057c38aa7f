import { evaluateCondition } from "../../protocol/conditions/index.js";
import {
  parseDuration,
  type AnalysisMetric,
  type Measurement,
  type MetricResult,
} from "../../protocol/resources/index.js";
import { withoutValues } from "../../protocol/secrets/index.js";
import { cutTo } from "../../protocol/words.js";
import type { Reading } from "./providers.js";

const MEASUREMENTS_KEPT = 10;
const ERROR_RETRY_MS = 10_000;
/** A run's record holds up to 320 measurements. */
const TEXT_LENGTH_MAX = 200;

export type Verdict = "Successful" | "Failed" | "Error" | "Inconclusive";
export interface Judgement {
  phase: Verdict;
  message: string;
}

/** JSON, except that NaN and the infinities keep their names. */
function printed(value: unknown): string {
  if (Array.isArray(value)) return `[${value.slice(0, TEXT_LENGTH_MAX).map(printed).join(",")}]`;
  return typeof value === "number" ? String(value) : JSON.stringify(value);
}

function judgeResult(metric: AnalysisMetric, result: unknown): { phase: Verdict; message?: string } {
  const { successCondition, failureCondition } = metric;
  const failure = failureCondition ? evaluateCondition(failureCondition, result) : undefined;
  const success = successCondition ? evaluateCondition(successCondition, result) : undefined;
  if (failure && !failure.ok) return { phase: "Error", message: `failureCondition: ${failure.message}` };
  if (success && !success.ok) return { phase: "Error", message: `successCondition: ${success.message}` };
  if (failure?.value) return { phase: "Failed", message: `${failureCondition} is true` };
  if (!success || success.value) return { phase: "Successful" };
  if (!failure) return { phase: "Failed", message: `${successCondition} is false` };
  return { phase: "Inconclusive", message: "neither condition is true" };
}

/** A measurement's text is repeated in events and in its fleet's status, so it quotes none of `secrets`. */
export function judgeReading(metric: AnalysisMetric, reading: Reading, secrets: string[] = []): Measurement {
  const shown = (text: string): string => cutTo(withoutValues(text, secrets), TEXT_LENGTH_MAX);
  if (!reading.ok) return { phase: "Error", message: shown(reading.message) };
  const { phase, message } = judgeResult(metric, reading.value);
  const warnings = reading.warnings?.map((warning) => `"${warning}"`).join(", ");
  return {
    phase,
    value: shown(printed(reading.value)),
    ...(message && { message: shown(message) }),
    ...(warnings && { metadata: { warnings: shown(warnings) } }),
  };
}

export function emptyResult(name: string, dryRun: boolean): MetricResult {
  const counts = { count: 0, successful: 0, failed: 0, inconclusive: 0, error: 0 };
  const streaks = { consecutiveError: 0, consecutiveSuccess: 0 };
  return { name, phase: "Running", ...(dryRun && { dryRun }), measurements: [], ...counts, ...streaks };
}

function countOf(metric: AnalysisMetric): number {
  return Number(metric.count ?? 0) || (metric.interval ? Infinity : 1);
}

function judgeMetric(metric: AnalysisMetric, result: MetricResult): Judgement | undefined {
  const count = countOf(metric);
  const errorLimit = Number(metric.consecutiveErrorLimit ?? 4);
  const inconclusiveLimit = Number(metric.inconclusiveLimit ?? 0);
  const failureLimit = Number(metric.failureLimit ?? 0);
  const successesNeeded = Number(metric.consecutiveSuccessLimit ?? 0);
  const last = result.measurements.at(-1);
  const isResultSaid = last?.value === undefined || metric.provider.matches;
  const cause = `${last?.message}${isResultSaid ? "" : `; result is ${last.value}`}`;

  if (result.consecutiveError > errorLimit) {
    return {
      phase: "Error",
      message: `${cause} (errors in a row: ${result.consecutiveError}, allowed: ${errorLimit})`,
    };
  }
  if (result.inconclusive > inconclusiveLimit) {
    const message = `${cause} (inconclusive: ${result.inconclusive}, allowed: ${inconclusiveLimit})`;
    return { phase: "Inconclusive", message };
  }
  if (failureLimit >= 0 && result.failed > failureLimit) {
    return { phase: "Failed", message: `${cause} (failed: ${result.failed}, allowed: ${failureLimit})` };
  }
  if (successesNeeded > 0 && result.consecutiveSuccess >= successesNeeded) {
    return { phase: "Successful", message: `${successesNeeded} in a row passed` };
  }
  if (result.count < count) return undefined;
  if (successesNeeded === 0) return { phase: "Successful", message: `${result.successful} of ${count} passed` };
  const message = `${successesNeeded} in a row did not pass within ${count} measurements`;
  return { phase: failureLimit < 0 ? "Failed" : "Inconclusive", message };
}

/** A metric's result after one more measurement, with its verdict if that settles it. */
export function withMeasurement(metric: AnalysisMetric, before: MetricResult, measurement: Measurement): MetricResult {
  const one = (phase: Verdict): number => (measurement.phase === phase ? 1 : 0);
  const after: MetricResult = {
    ...before,
    measurements: [...before.measurements, measurement].slice(-MEASUREMENTS_KEPT),
    count: before.count + 1 - one("Error"),
    successful: before.successful + one("Successful"),
    failed: before.failed + one("Failed"),
    inconclusive: before.inconclusive + one("Inconclusive"),
    error: before.error + one("Error"),
    consecutiveError: one("Error") * (before.consecutiveError + 1),
    consecutiveSuccess: one("Successful") * (before.consecutiveSuccess + 1),
  };
  return { ...after, ...judgeMetric(metric, after) };
}

/** How long after its last measurement a metric is measured again. Undefined once it has a verdict. */
export function waitAfter(metric: AnalysisMetric, result: MetricResult): number | undefined {
  if (result.phase !== "Running") return undefined;
  return result.consecutiveError > 0 ? ERROR_RETRY_MS : Math.ceil(parseDuration(metric.interval ?? "") ?? 0);
}

/** The run's verdict, or undefined while it goes on. */
export function judgeRun(metrics: AnalysisMetric[], results: MetricResult[]): Judgement | undefined {
  const counted = results.filter(({ dryRun }) => !dryRun);
  for (const phase of ["Failed", "Error", "Inconclusive"] as const) {
    const metric = counted.find((result) => result.phase === phase);
    if (metric) return { phase, message: `metric ${metric.name}: ${metric.message}` };
  }
  // An endless dry-run metric may not hold up a gate that the others have passed.
  const isAwaited = (metric: AnalysisMetric, index: number): boolean =>
    results[index]?.phase === "Running" &&
    (!results[index].dryRun || counted.length === 0 || countOf(metric) < Infinity);
  if (metrics.some(isAwaited)) return undefined;
  if (counted.length === 0) return { phase: "Successful", message: "every metric is a dry run" };
  const warned = counted.flatMap(({ measurements }) => measurements).findLast(({ metadata }) => metadata)?.metadata;
  return {
    phase: "Successful",
    message: `every metric passed${warned ? `, but Prometheus warned: ${warned.warnings}` : ""}`,
  };
}
