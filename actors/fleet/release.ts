/** The moves of a release. Each takes the record and gives the next one. */
import type { Attempt, FleetData, Stage } from "../../protocol/records/index.js";
import { DEFAULT_SCALE_DOWN_DELAY_SECONDS } from "../../protocol/resources/index.js";
import type { Turn } from "../turn.js";
import { awaitedSet, failedRun, inconclusiveRun } from "./gates.js";
import { sizeOf } from "./plan.js";
import {
  currentOf,
  findRevision,
  isCurrentActive,
  isCurrentStable,
  isQuickReturn,
  isReferenced,
  makeTemplateCurrent,
  revisionOf,
  withRevision,
} from "./revisions.js";
import { blueGreenOf, canaryOf, gatesOf, stepInHand, stepsOf, wantedWeight } from "./strategy.js";

export function withAttempt(data: FleetData, change: Partial<Attempt>): FleetData {
  return { ...data, attempt: { ...data.attempt, ...change } };
}

/** From here on no verdict of the runs so far has any effect, and those still going are cancelled. */
function dismissRuns(data: FleetData): FleetData {
  const runs = data.runs.map((run) =>
    run.standing === "counts" ? { ...run, standing: "past" as const, resendAt: undefined } : run,
  );
  return { ...data, runs };
}

function beginWait(data: FleetData): FleetData {
  const allocationsBefore = awaitedSet(data).counts?.ordinaryAllocations ?? 0;
  return withAttempt(data, { allocationsBefore, progress: undefined, pausedAt: undefined });
}

/** Coming back from Inconclusive enters the same stage again, and keeps its clocks. */
export function enterStage(data: FleetData, stage: Stage): FleetData {
  return data.attempt.stage === stage ? data : beginWait(withAttempt(data, { stage }));
}

export function beginAttempt(data: FleetData, fastTrack?: Attempt["fastTrack"]): FleetData {
  return beginWait({ ...dismissRuns(data), attempt: { stage: "Stable", allocationsBefore: 0, fastTrack } });
}

/** Begins the release of a `spec.template` that is not the current revision's. */
export function takeTemplate(data: FleetData, turn: Turn): FleetData {
  const kept = findRevision(data, data.spec.template);
  const isQuick = kept !== undefined && gatesOf(data) !== undefined && isQuickReturn(data, kept, turn.now);
  const restart = data.restart && { at: data.restart.at, phase: "cancelled" as const };
  return beginAttempt({ ...makeTemplateCurrent(data, turn), restart }, isQuick ? "return" : undefined);
}

/** Moves the two pointers. A set that neither names any more starts its scale-down delay. */
function point(data: FleetData, pointers: Pick<FleetData, "active" | "stable">, now: number): FleetData {
  const moved = { ...data, ...pointers };
  const delaySeconds = gatesOf(data) ? (gatesOf(data)?.scaleDownDelaySeconds ?? DEFAULT_SCALE_DOWN_DELAY_SECONDS) : 0;
  const revisions = data.revisions.map((revision) => {
    const isLeft = isReferenced(data, revision) && !isReferenced(moved, revision);
    if (isLeft && delaySeconds > 0) return { ...revision, scaleDownAt: now + delaySeconds * 1000 };
    if (revision.set !== moved.active) return revision;
    const stableAs = revision.set === moved.stable ? revision.number : revision.stableAs;
    return { ...revision, stableAs, previewOnly: undefined, closed: undefined, outgoing: undefined };
  });
  return { ...moved, revisions };
}

export function switchToCurrent(data: FleetData, turn: Turn): FleetData {
  const { set, number } = currentOf(data);
  turn.event("Switched", `New matches go to revision ${number}, not ${revisionOf(data, data.active).number}`);
  const switched = point(data, { active: set, stable: canaryOf(data) ? set : data.stable }, turn.now);
  return withAttempt(switched, { weight: undefined });
}

/** RollingUpdate and Recreate make the current set active first, and fill it afterwards. */
export function beginReplacing(data: FleetData, turn: Turn): FleetData {
  const left = withRevision(data, data.active, { outgoing: data.spec.strategy.type === "RollingUpdate" || undefined });
  return beginWait(point(left, { active: currentOf(data).set, stable: data.stable }, turn.now));
}

function settleOnCurrent(data: FleetData, now: number): FleetData {
  const { set } = currentOf(data);
  const settled = point(data, { active: set, stable: set }, now);
  return beginAttempt({ ...settled, revisions: settled.revisions.map((each) => ({ ...each, outgoing: undefined })) });
}

export function becomeStable(data: FleetData, turn: Turn): FleetData {
  turn.event("ReleaseCompleted", `Revision ${currentOf(data).number} is stable`);
  return { ...settleOnCurrent(data, turn.now), neverFilled: undefined };
}

/** `undo --now`: the restored template takes over before it has a single server. */
export function takeTemplateAtOnce(data: FleetData, turn: Turn): FleetData {
  const settled = settleOnCurrent(takeTemplate(data, turn), turn.now);
  // With a fix in flight, the bad revision is not the current one but the one that serves.
  const bad = data.revisions.filter((revision) => isReferenced(data, revision) && revision.set !== settled.active);
  return bad.reduce<FleetData>(
    (next, { set, number }) => {
      turn.warn("UndoneAtOnce", `Revision ${number} takes no more allocations, and loses its free servers now`);
      return withRevision(next, set, { closed: true, scaleDownAt: undefined });
    },
    { ...settled, neverFilled: true },
  );
}

export function beginPause(data: FleetData, turn: Turn): FleetData {
  if (data.attempt.pausedAt !== undefined) return data;
  turn.event("ReleasePaused", `The release of revision ${currentOf(data).number} is paused`);
  return withAttempt(data, { pausedAt: turn.now });
}

export function passCheckpoint(data: FleetData): FleetData {
  return withAttempt(data, { checkpoint: blueGreenOf(data)?.previewReplicaCount !== undefined || undefined });
}

function beginStep(data: FleetData, step: number, turn: Turn): FleetData {
  const stepped = beginWait(withAttempt(data, { step }));
  return stepInHand(stepped)?.pause ? beginPause(stepped, turn) : stepped;
}

export function beginSteps(data: FleetData, turn: Turn): FleetData {
  return data.attempt.step === undefined ? beginStep(data, 0, turn) : data;
}

export function nextStep(data: FleetData, turn: Turn): FleetData {
  const next = (data.attempt.step ?? 0) + 1;
  turn.event("StepCompleted", `Step ${next} of ${stepsOf(data).length} is done`);
  return beginStep(data, next, turn);
}

export function applyWeight(data: FleetData, turn: Turn): FleetData {
  const { set, number } = currentOf(data);
  const weight = wantedWeight(data);
  turn.event("WeightChanged", `Revision ${number} gets ${weight}% of new matches`);
  const opened = weight > 0 ? withRevision(data, set, { previewOnly: undefined, closed: undefined }) : data;
  return withAttempt(opened, { weight });
}

export function haltForVerdict(data: FleetData, turn: Turn): FleetData {
  turn.warn("AnalysisInconclusive", `${inconclusiveRun(data)?.name} is inconclusive: promote or abort the release`);
  return withAttempt(data, { inconclusiveAt: turn.now });
}

/** A step's run is passed over. Any other is run again, because its gate then finds no run that counts. */
export function overruleVerdict(data: FleetData, turn: Turn): FleetData {
  const overruled = data.runs.filter((run) => run.standing === "counts" && run.verdict === "Inconclusive");
  const runs = data.runs.map((run) => (overruled.includes(run) ? { ...run, standing: "past" as const } : run));
  const resumed = withAttempt({ ...data, runs }, { inconclusiveAt: undefined });
  return overruled.some(({ purpose }) => purpose === "step") ? nextStep(resumed, turn) : resumed;
}

export function abort(data: FleetData, cause: string, turn: Turn): FleetData {
  const current = currentOf(data);
  const size = sizeOf(data, current);
  turn.warn("RolloutAborted", `Revision ${current.number} is aborted: ${cause}`);
  const back = point(dismissRuns(data), { active: data.stable, stable: data.stable }, turn.now);
  if (isCurrentStable(data)) return back;
  const { stage, step } = data.attempt;
  const attempt: Attempt = {
    stage,
    step: step && 0,
    allocationsBefore: 0,
    abort: { at: turn.now, cause, run: failedRun(data)?.name, size },
  };
  return beginWait({ ...withRevision(back, current.set, { previewOnly: true }), attempt });
}

export function abortForVerdict(data: FleetData, turn: Turn): FleetData {
  const run = failedRun(data);
  const outcome = run?.verdict === "Error" ? "ended in an error" : "failed";
  return abort(data, `analysis ${run?.name} ${outcome}${run?.message ? `: ${run.message}` : ""}`, turn);
}

export function abortForDeadline(data: FleetData, turn: Turn): FleetData {
  const fault = currentOf(data).counts?.lastFailure;
  const detail = fault ? `; last failure: ${fault.message}` : "";
  return abort(data, `ProgressDeadlineExceeded: no progress for ${data.spec.progressDeadlineSeconds} s${detail}`, turn);
}

export function retry(data: FleetData, turn: Turn): FleetData {
  turn.event("ReleaseRetried", `The release of revision ${currentOf(data).number} starts over`);
  return beginAttempt(data);
}

export function promoteFully(data: FleetData, turn: Turn): FleetData {
  turn.event("PromotedFully", `Revision ${currentOf(data).number} skips its remaining pauses, steps and analyses`);
  const { weight, checkpoint } = data.attempt;
  const step = canaryOf(data) && stepsOf(data).length;
  return withAttempt(beginAttempt(data, "promote-full"), { weight, checkpoint, step });
}

export function isSettled(data: FleetData): boolean {
  return isCurrentActive(data) && isCurrentStable(data) && !data.revisions.some(({ outgoing }) => outgoing);
}
