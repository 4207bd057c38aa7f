import type { RecordOf } from "../../protocol/records/index.js";
import { formatAge, parsePauseDuration, type FleetStatus, type RunSummary } from "../../protocol/resources/index.js";
import type { Cause } from "../../protocol/explanation.js";
import { previousOf } from "../fleet/revisions.js";
import { ageOf, command, sentence, type Facts } from "./facts.js";

export type FleetRecord = RecordOf<"Fleet">;

/** Where a fleet's release stands, and what would move it on. Empty when there is none. */
export function explainRelease(fleet: FleetRecord, facts: Facts, hasBrokenConfig: boolean): Cause[] {
  const { name, namespace, data } = fleet;
  const { spec, status } = data;
  const rollout = (verb: string, flags = ""): string => command(`rollout ${verb} ${name}${flags}`, namespace);
  const revision = `revision ${status.currentRevision}`;
  const runs = runsOf(status);
  const seeRun = (run: RunSummary | undefined): string =>
    run ? ` ${command(`describe analysisrun ${run.name}`, namespace)} has the measurements.` : "";

  if (status.abort) {
    const why = status.message?.replace(/^RolloutAborted: revision \d+: (aborted )?/, "") ?? "no reason is kept";
    const message = `${sentence(`the release of ${revision} was aborted (${why})`)} Revision ${status.activeRevision} takes all new matches.`;
    const failed = runs.find((run) => run.status === "Failed" || run.status === "Error");
    const faulty = spec.releaseOnConfigChange ? "template or ConfigMap" : "template";
    const nextStep = `Apply a corrected ${faulty}, go back with ${rollout("undo")}, or try again with ${rollout("retry")}.`;
    return [{ code: "Aborted", message, nextStep: nextStep + seeRun(failed) }];
  }
  const causes: Cause[] = [];
  if (status.phase === "Degraded") {
    const message = `Revision ${status.currentRevision} has made no progress for ${spec.progressDeadlineSeconds} s, which is its progressDeadlineSeconds.`;
    const canUndo = !hasBrokenConfig && previousOf(data)?.template !== undefined;
    const nextStep = `Remove what it waits for${canUndo ? `, or go back with ${rollout("undo")}` : ""}.`;
    causes.push({ code: "DeadlineExceeded", message, nextStep });
  }
  if (spec.paused) {
    const message = "Releases are halted, because spec.paused is set.";
    causes.push({ code: "Paused", message, nextStep: `${rollout("resume")} clears it.` });
  }
  const decide = `Go on with ${rollout("promote")}, or give it up with ${rollout("abort")}.`;
  for (const { reason, startTime } of status.pauseConditions ?? []) {
    const since = Date.parse(startTime);
    if (reason === "InconclusiveAnalysis") {
      const run = runs.find((each) => each.status === "Inconclusive");
      const message = sentence(`the analysis of ${revision} was inconclusive${run?.message ? `: ${run.message}` : ""}`);
      causes.push({ code: "AnalysisInconclusive", message, nextStep: decide + seeRun(run) });
      continue;
    }
    const lastsMs = pauseLengthMs(fleet);
    const ends = lastsMs ? ` It goes on by itself in ${formatAge(since + lastsMs - facts.now)}.` : "";
    const isCanary = reason === "CanaryPauseStep";
    const where = isCanary
      ? ` at step ${(status.currentStepIndex ?? 0) + 1}, with ${status.canary?.weight ?? 0}% of new matches`
      : "";
    const tryIt = isCanary ? "" : `Try it with ${command(`allocate ${name} --preview`, namespace)}. `;
    const message = `The release of ${revision} waits for promotion${where}. It has waited for ${ageOf(since, facts)}.${ends}`;
    causes.push({ code: "AwaitingPromotion", message, nextStep: tryIt + decide });
  }
  for (const run of runs.filter((each) => each.status === "Running" || each.status === "Pending")) {
    const { metricResults = [] } = facts.get("AnalysisRun", namespace, run.name)?.data.status ?? {};
    const waits = metricResults.filter(({ phase, message }) => phase === "Running" && message);
    const nextStep = `Wait, or skip it with ${rollout("promote", " --full")}.${seeRun(run)}`;
    const said = waits.map((metric) => ` ${sentence(`its metric ${metric.name} ${metric.message}`)}`).join("");
    const message = `Revision ${status.currentRevision} is under analysis ${run.name}.${said}`;
    causes.push({ code: "AnalysisRunning", message, nextStep });
  }
  if (causes.length === 0 && status.phase === "Progressing" && !isOnlyShort(fleet)) {
    const message = sentence(`${revision} is being rolled out: ${status.message ?? status.releaseState}`);
    causes.push({ code: "Releasing", message, nextStep: `${rollout("status")} follows it.` });
  }
  return causes;
}

/** Nothing is being rolled out, and the set says what it lacks. */
function isOnlyShort({ state, data }: FleetRecord): boolean {
  return state === "Stable" && !data.neverFilled && data.restart?.phase !== "replacing";
}

function runsOf({ blueGreen, canary }: FleetStatus): RunSummary[] {
  return [
    blueGreen?.prePromotionAnalysisRunStatus,
    blueGreen?.postPromotionAnalysisRunStatus,
    canary?.currentStepAnalysisRunStatus,
    canary?.currentBackgroundAnalysisRunStatus,
  ].filter((run) => run !== undefined);
}

/** Undefined or 0 for a pause that only `promote` ends. */
function pauseLengthMs({ data: { spec, status } }: FleetRecord): number | undefined {
  const { type, blueGreen, canary } = spec.strategy;
  if (type === "BlueGreen")
    return blueGreen?.autoPromotionEnabled === false ? undefined : (blueGreen?.autoPromotionSeconds ?? 0) * 1000;
  const duration = canary?.steps?.[status.currentStepIndex ?? 0]?.pause?.duration;
  return duration === undefined ? undefined : parsePauseDuration(duration);
}
