/** The moves of a release. Each takes the record and gives the next one. */
import type { Attempt, FleetData, Revision } from "../../protocol/records/index.js";
import { DEFAULT_SCALE_DOWN_DELAY_SECONDS } from "../../protocol/resources/index.js";
import type { Env } from "../env.js";
import { awaitedSet, failedRun } from "./gates.js";
import { sizeOf } from "./plan.js";
import {
  currentOf,
  findRevision,
  isCurrentActive,
  isCurrentStable,
  isQuickReturn,
  isReferenced,
  makeTemplateCurrent,
  withRevision,
} from "./revisions.js";
import { canaryOf, gatesOf, stepsOf, wantedWeight } from "./strategy.js";

export function withAttempt(data: FleetData, change: Partial<Attempt>): FleetData {
  return { ...data, attempt: { ...data.attempt, ...change } };
}

/** From here on no verdict of the runs so far has any effect, and those still going are cancelled. */
function dismissRuns(data: FleetData): FleetData {
  const runs = data.runs.map((run) => (run.relevance === "current" ? { ...run, relevance: "past" as const } : run));
  return { ...data, runs };
}

export function beginWait(data: FleetData): FleetData {
  const allocationsBefore = awaitedSet(data).counts?.ordinaryAllocations ?? 0;
  return withAttempt(data, { allocationsBefore, progress: undefined, pausedAt: undefined });
}

export function beginAttempt(data: FleetData, fastTrack?: Attempt["fastTrack"]): FleetData {
  return beginWait({ ...dismissRuns(data), attempt: { allocationsBefore: 0, fastTrack } });
}

/** The crashes that aborted the last try must not abort the next. */
export function countRetry(data: FleetData): FleetData {
  const { set, retries = 0 } = currentOf(data);
  return withRevision(data, set, { retries: retries + 1 });
}

/** Begins the release of `spec.template`, in another revision than the current one. */
export function takeTemplate(data: FleetData, env: Env, kept = findRevision(data)): FleetData {
  const isQuick = kept !== undefined && gatesOf(data) !== undefined && isQuickReturn(data, kept, env.now);
  const restart = data.restart && { at: data.restart.at, phase: "cancelled" as const };
  return beginAttempt({ ...makeTemplateCurrent(data, kept, env), restart }, isQuick ? "return" : undefined);
}

/** Moves the two pointers. A set that neither names any more starts its scale-down delay. */
function point(data: FleetData, pointers: Pick<FleetData, "active" | "stable">, now: number): FleetData {
  const moved = { ...data, ...pointers };
  const delaySeconds = gatesOf(data) ? (gatesOf(data)?.scaleDownDelaySeconds ?? DEFAULT_SCALE_DOWN_DELAY_SECONDS) : 0;
  const revisions = data.revisions.map((revision) => {
    const isLeft = isReferenced(data, revision) && !isReferenced(moved, revision);
    if (isLeft && delaySeconds > 0) return { ...revision, scaleDownAt: now + delaySeconds * 1000 };
    if (revision.set !== moved.active) return revision;
    const stable = revision.set === moved.stable && { stableAs: revision.number, aborted: undefined };
    return { ...revision, ...stable, previewOnly: undefined, closed: undefined, outgoing: undefined };
  });
  return { ...moved, revisions };
}

export function switchToCurrent(data: FleetData, env: Env): FleetData {
  const { set } = currentOf(data);
  const switched = point(data, { active: set, stable: canaryOf(data) ? set : data.stable }, env.now);
  return withAttempt(switched, { weight: undefined });
}

/** RollingUpdate and Recreate make the current set active first, and fill it afterwards. */
export function beginReplacing(data: FleetData, env: Env): FleetData {
  const left = withRevision(data, data.active, { outgoing: data.spec.strategy.type === "RollingUpdate" || undefined });
  return beginWait(point(left, { active: currentOf(data).set, stable: data.stable }, env.now));
}

function settleOnCurrent(data: FleetData, now: number): FleetData {
  const { set } = currentOf(data);
  const settled = point(data, { active: set, stable: set }, now);
  return beginAttempt({ ...settled, revisions: settled.revisions.map((each) => ({ ...each, outgoing: undefined })) });
}

export function becomeStable(data: FleetData, env: Env): FleetData {
  return { ...settleOnCurrent(data, env.now), neverFilled: !currentOf(data).proven || undefined };
}

/** `undo --now`: the restored template takes over before it has a single server. */
export function takeTemplateAtOnce(data: FleetData, env: Env, kept: Revision | undefined): FleetData {
  const settled = settleOnCurrent(takeTemplate(data, env, kept), env.now);
  // With a fix in flight, the bad revision is not the current one but the one that serves.
  const bad = data.revisions.filter((revision) => isReferenced(data, revision) && revision.set !== settled.active);
  const close = (next: FleetData, { set }: Revision): FleetData =>
    withRevision(next, set, { closed: true, scaleDownAt: undefined });
  return bad.reduce(close, { ...settled, neverFilled: true });
}

export function passCheckpoint(data: FleetData): FleetData {
  return beginWait(withAttempt(data, { checkpoint: true }));
}

export function beginSteps(data: FleetData): FleetData {
  return withAttempt(data, { step: 0 });
}

export function nextStep(data: FleetData): FleetData {
  return beginWait(withAttempt(data, { step: (data.attempt.step ?? 0) + 1 }));
}

export function applyWeight(data: FleetData): FleetData {
  const { set } = currentOf(data);
  const weight = wantedWeight(data);
  const opened = weight > 0 ? withRevision(data, set, { previewOnly: undefined, closed: undefined }) : data;
  return withAttempt(opened, { weight });
}

/** Its gate then finds no current run, and starts another. */
export function overruleVerdict(data: FleetData): FleetData {
  const runs = data.runs.map((run) =>
    run.relevance === "current" && run.verdict === "Inconclusive" ? { ...run, relevance: "past" as const } : run,
  );
  return withAttempt({ ...data, runs }, { inconclusiveAt: undefined });
}

export const ON_REQUEST = "aborted on request";

export function abort(data: FleetData, cause: string, env: Env): FleetData {
  const current = currentOf(data);
  const size = sizeOf(data, current);
  const back = point(dismissRuns(data), { active: data.stable, stable: data.stable }, env.now);
  if (isCurrentStable(data)) return beginWait(back);
  const aborted = { at: env.now, cause, run: failedRun(data)?.name, size };
  const attempt: Attempt = { step: data.attempt.step && 0, allocationsBefore: 0, abort: aborted };
  return beginWait({ ...withRevision(back, current.set, { previewOnly: true }), attempt });
}

export function abortForVerdict(data: FleetData, env: Env): FleetData {
  const run = failedRun(data);
  const outcome = run?.verdict === "Error" ? "ended in an error" : "failed";
  return abort(data, `analysis ${run?.name} ${outcome}${run?.message ? `: ${run.message}` : ""}`, env);
}

export function abortForDeadline(data: FleetData, env: Env): FleetData {
  const fault = currentOf(data).counts?.lastFailure;
  const detail = fault ? `; last failure: ${fault.message}` : "";
  return abort(data, `ProgressDeadlineExceeded: no progress for ${data.spec.progressDeadlineSeconds} s${detail}`, env);
}

export function promoteFully(data: FleetData): FleetData {
  const { weight, checkpoint } = data.attempt;
  const step = canaryOf(data) && stepsOf(data).length;
  return withAttempt(beginAttempt(data, "promote-full"), { weight, checkpoint, step });
}

export function isSettled(data: FleetData): boolean {
  return isCurrentActive(data) && isCurrentStable(data) && !data.revisions.some(({ outgoing }) => outgoing);
}
