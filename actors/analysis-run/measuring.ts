import { poolAddress } from "../../protocol/addresses.js";
import type { HttpAnswered, MatchesCounted, RecordFound, SetStatus } from "../../protocol/messages/index.js";
import type { AnalysisRunData, MetricTimer, RevisionSide } from "../../protocol/records/index.js";
import { parseDuration, type AnalysisMetric } from "../../protocol/resources/index.js";
import { soundsSecret, spellingsOfArguments } from "../../protocol/secrets/index.js";
import { explain, send, type Effect, type Effects } from "../effects.js";
import type { Delivered, Env } from "../env.js";
import { compareCrashes } from "./crash-share.js";
import { baselineOf, httpCallFor, readFleetHealth, readHttpResult, sideOf, type Reading } from "./providers.js";
import { emptyResult, judgeReading, waitAfter, withMeasurement } from "./verdicts.js";

/** How long a question to another shard may go unanswered, and an HTTP call beyond its own timeout. */
const LOST_AFTER_MS = 2000;
/** How soon matches that could not decide are counted again. */
const RECOUNT_MS = 2000;

type Change = Partial<AnalysisRunData>;

/** With milliseconds, since measurements may be less than a second apart. */
export function exactTimestampOf(time: number): string {
  return new Date(time).toISOString();
}

function askForSet({ sets, fleet }: AnalysisRunData, side: RevisionSide, { self: { namespace } }: Env): Effect {
  return send({ kind: "GameServerSet", namespace, name: sets[side], pool: fleet.name }, { type: "record.get" });
}

function statusOfSet({ record }: RecordFound): SetStatus | undefined {
  return record?.kind === "GameServerSet" ? record.data.status : undefined;
}

export function missingBaselines({ spec, baselines }: AnalysisRunData): RevisionSide[] {
  const sides = new Set(spec.metrics.flatMap(({ provider }) => sideOf(provider) ?? []));
  return [...sides].filter((side) => !baselines[side]);
}

export function askForBaselines(run: AnalysisRunData, env: Env): Effects {
  return missingBaselines(run).map((side) => askForSet(run, side, env));
}

export function storeBaselines(run: AnalysisRunData, found: RecordFound): Change {
  const sides = missingBaselines(run).filter((side) => run.sets[side] === found.address.name);
  const taken = Object.fromEntries(sides.map((side) => [side, baselineOf(statusOfSet(found))]));
  return { baselines: { ...run.baselines, ...taken } };
}

export function scheduleMetrics({ spec, status }: AnalysisRunData, env: Env): Change {
  const isDryRun = (name: string): boolean => spec.dryRun?.some(({ metricName }) => metricName === name) ?? false;
  const metricResults = spec.metrics.map(({ name }) => emptyResult(name, isDryRun(name)));
  const timers = spec.metrics.map(({ initialDelay = "" }) => ({
    dueAt: env.now + Math.ceil(parseDuration(initialDelay) ?? 0),
  }));
  return { timers, status: { ...status, phase: "Running", message: undefined, metricResults } };
}

/** Marks each measurement that is due as under way. One that was lost is asked again under a new id, and counts as nothing. */
export function startMeasurements(run: AnalysisRunData, env: Env, isDue: (timer: MetricTimer) => boolean): Change {
  if (!run.timers.some((timer) => timer && isDue(timer))) return {};
  const timers = run.spec.metrics.map(({ provider }, index): MetricTimer | null => {
    const timer = run.timers[index] ?? null;
    if (!timer || !isDue(timer)) return timer;
    const dueAt = env.now + (httpCallFor(provider)?.timeoutMs ?? 0) + LOST_AFTER_MS;
    return { dueAt, underWay: { id: env.newUid(), since: env.now } };
  });
  return { timers };
}

/** The run as the message found it. */
function storedRun(env: Env): AnalysisRunData | undefined {
  return env.read({ ...env.self, kind: "AnalysisRun" })?.data;
}

/** Asks for each measurement that this message has started. */
export function* askProviders(run: AnalysisRunData, env: Env): Effects {
  for (const [index, { provider }] of run.spec.metrics.entries()) {
    const id = run.timers[index]?.underWay?.id;
    if (id === undefined || id === storedRun(env)?.timers[index]?.underWay?.id) continue;
    const [call, side] = [httpCallFor(provider), sideOf(provider)];
    if (call) yield { type: "call", request: { ...call, id } };
    if (side) yield askForSet(run, side, env);
    if (provider.matches)
      yield send(poolAddress(env.self.namespace, run.fleet.name), { type: "pool.countMatches", id, sets: run.sets });
  }
}

export function* explainMeasurements({ status: { metricResults = [] } }: AnalysisRunData, env: Env): Effects {
  for (const [index, result] of metricResults.entries()) {
    const before = storedRun(env)?.status.metricResults?.[index];
    const last = result.measurements === before?.measurements ? undefined : result.measurements.at(-1);
    if (last) yield explain(`metric ${result.name}: ${last.phase}: ${last.message ?? last.value}`);
    else if (result.message !== before?.message) yield explain(`metric ${result.name} ${result.message}`);
  }
}

/** What a service that echoes its request would give away. */
function secretsOf({ spec }: AnalysisRunData, { provider }: AnalysisMetric): string[] {
  const headers = (provider.web ?? provider.prometheus)?.headers?.filter(({ key }) => soundsSecret(key));
  return spellingsOfArguments([...(spec.args ?? []), ...(headers ?? [])].map(({ value }) => value));
}

/** Ends each measurement under way that `read` has a reading for. */
function finishMeasurements(
  run: AnalysisRunData,
  env: Env,
  read: (metric: AnalysisMetric, id: string) => Reading | undefined,
): Change {
  let { timers } = run;
  let metricResults = run.status.metricResults ?? [];
  for (const [index, metric] of run.spec.metrics.entries()) {
    const [underWay, before] = [timers[index]?.underWay, metricResults[index]];
    const reading = underWay && read(metric, underWay.id);
    if (!reading || !before) continue;
    const times = { startedAt: exactTimestampOf(underWay.since), finishedAt: exactTimestampOf(env.now) };
    const measurement = { ...judgeReading(metric, reading, secretsOf(run, metric)), ...times };
    const result = withMeasurement(metric, before, measurement);
    const waitMs = waitAfter(metric, result);
    metricResults = metricResults.with(index, result);
    timers = timers.with(index, waitMs === undefined ? null : { dueAt: env.now + waitMs });
  }
  return timers === run.timers ? {} : { timers, status: { ...run.status, metricResults } };
}

export function recordAnswer(run: AnalysisRunData, answer: Delivered<HttpAnswered>): Change {
  return finishMeasurements(run, answer.env, ({ provider }, id) =>
    id === answer.id ? readHttpResult(provider, answer.result) : undefined,
  );
}

export function recordFleetHealth(run: AnalysisRunData, found: Delivered<RecordFound>): Change {
  return finishMeasurements(run, found.env, ({ provider }) => {
    const side = sideOf(provider);
    const baseline = side && run.sets[side] === found.address.name ? run.baselines[side] : undefined;
    return baseline && readFleetHealth(found.address.name, statusOfSet(found), baseline);
  });
}

/** Counts that cannot decide yet are no measurement: they use up no `count`, and pass nothing. */
export function recordMatches(run: AnalysisRunData, counts: Delivered<MatchesCounted>): Change {
  const { timers, status, stableBefore = counts.stable.outcomes } = run;
  const index = timers.findIndex((timer) => timer?.underWay?.id === counts.id);
  const [metric, before, underWay] = [run.spec.metrics[index], status.metricResults?.[index], timers[index]?.underWay];
  if (!metric?.provider.matches || !before || !underWay) return {};
  const { now } = counts.env;
  const { phase, message, value } = compareCrashes(metric.provider.matches, counts, stableBefore);
  const times = { startedAt: exactTimestampOf(underWay.since), finishedAt: exactTimestampOf(now) };
  const measurement = { phase, message, value: JSON.stringify(value), ...times };
  const result =
    phase === "Running"
      ? { ...before, message }
      : withMeasurement(metric, { ...before, message: undefined }, measurement);
  const waitMs = phase === "Running" ? RECOUNT_MS : waitAfter(metric, result);
  return {
    stableBefore,
    timers: timers.with(index, waitMs === undefined ? null : { dueAt: now + waitMs }),
    status: { ...status, metricResults: status.metricResults?.with(index, result) },
  };
}
