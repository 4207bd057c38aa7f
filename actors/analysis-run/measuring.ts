import type { Address } from "../../protocol/addresses.js";
import type { HttpAnswered, RecordFound, SetStatus } from "../../protocol/messages/index.js";
import type { AnalysisRunData, MetricTimer, RevisionSide } from "../../protocol/records/index.js";
import { parseDuration, type AnalysisMetric } from "../../protocol/resources/index.js";
import type { Delivered, Turn } from "../turn.js";
import { baselineOf, httpCallFor, readFleetHealth, readHttpResult, sideOf, type Reading } from "./providers.js";
import { emptyResult, judgeReading, waitAfter, withMeasurement } from "./verdicts.js";

/** How long a question to another shard may go unanswered, and an HTTP call beyond its own timeout. */
export const RESEND_MS = 2000;

type Change = Partial<AnalysisRunData>;

/** With milliseconds, since measurements may be less than a second apart. */
export function exactTimestampOf(time: number): string {
  return new Date(time).toISOString();
}

function askForSet(run: AnalysisRunData, side: RevisionSide, turn: Turn): void {
  const set: Address = {
    kind: "GameServerSet",
    namespace: turn.self.namespace,
    name: run.sets[side],
    pool: run.fleet.name,
  };
  turn.send(set, { type: "record.get" });
}

function statusOfSet({ record }: RecordFound): SetStatus | undefined {
  return record?.kind === "GameServerSet" ? record.data.status : undefined;
}

export function missingBaselines({ spec, baselines }: AnalysisRunData): RevisionSide[] {
  const sides = new Set(spec.metrics.flatMap(({ provider }) => sideOf(provider) ?? []));
  return [...sides].filter((side) => !baselines[side]);
}

export function askForBaselines(run: AnalysisRunData, turn: Turn): Change {
  for (const side of missingBaselines(run)) askForSet(run, side, turn);
  return { resendAt: turn.now + RESEND_MS };
}

export function storeBaselines(run: AnalysisRunData, found: RecordFound): Change {
  const sides = missingBaselines(run).filter((side) => run.sets[side] === found.address.name);
  const taken = Object.fromEntries(sides.map((side) => [side, baselineOf(statusOfSet(found))]));
  return { baselines: { ...run.baselines, ...taken } };
}

export function scheduleMetrics({ spec, status }: AnalysisRunData, turn: Turn): Change {
  const isDryRun = (name: string): boolean => spec.dryRun?.some(({ metricName }) => metricName === name) ?? false;
  const metricResults = spec.metrics.map(({ name }) => emptyResult(name, isDryRun(name)));
  const timers = spec.metrics.map(({ initialDelay = "" }) => ({
    dueAt: turn.now + Math.ceil(parseDuration(initialDelay) ?? 0),
  }));
  return { resendAt: undefined, timers, status: { ...status, phase: "Running", message: undefined, metricResults } };
}

/** Starts each measurement that is due. One that was lost is asked again under a new id, and counts as nothing. */
export function startMeasurements(run: AnalysisRunData, turn: Turn, isDue: (timer: MetricTimer) => boolean): Change {
  if (!run.timers.some((timer) => timer && isDue(timer))) return {};
  const timers = run.spec.metrics.map(({ provider }, index): MetricTimer | null => {
    const timer = run.timers[index] ?? null;
    if (!timer || !isDue(timer)) return timer;
    const [id, call, side] = [turn.newUid(), httpCallFor(provider), sideOf(provider)];
    if (call) turn.call({ ...call, id });
    if (side) askForSet(run, side, turn);
    return { dueAt: turn.now + (call?.timeoutMs ?? 0) + RESEND_MS, underWay: { id, since: turn.now } };
  });
  return { timers };
}

/** Ends each measurement under way that `read` has a reading for. */
function finishMeasurements(
  run: AnalysisRunData,
  turn: Turn,
  read: (metric: AnalysisMetric, id: string) => Reading | undefined,
): Change {
  let { timers } = run;
  let metricResults = run.status.metricResults ?? [];
  for (const [index, metric] of run.spec.metrics.entries()) {
    const [underWay, before] = [timers[index]?.underWay, metricResults[index]];
    const reading = underWay && read(metric, underWay.id);
    if (!reading || !before) continue;
    const times = { startedAt: exactTimestampOf(underWay.since), finishedAt: exactTimestampOf(turn.now) };
    const measurement = { ...judgeReading(metric, reading), ...times };
    const result = withMeasurement(metric, before, measurement);
    const waitMs = waitAfter(metric, result);
    turn.explain(`metric ${metric.name}: ${measurement.phase}: ${measurement.message ?? measurement.value}`);
    metricResults = metricResults.with(index, result);
    timers = timers.with(index, waitMs === undefined ? null : { dueAt: turn.now + waitMs });
  }
  return timers === run.timers ? {} : { timers, status: { ...run.status, metricResults } };
}

export function recordAnswer(run: AnalysisRunData, answer: Delivered<HttpAnswered>): Change {
  return finishMeasurements(run, answer.turn, ({ provider }, id) =>
    id === answer.id ? readHttpResult(provider, answer.result) : undefined,
  );
}

export function recordFleetHealth(run: AnalysisRunData, found: Delivered<RecordFound>): Change {
  return finishMeasurements(run, found.turn, ({ provider }) => {
    const side = sideOf(provider);
    const baseline = side && run.sets[side] === found.address.name ? run.baselines[side] : undefined;
    return baseline && readFleetHealth(found.address.name, statusOfSet(found), baseline);
  });
}
