/** The questions that a release asks before it moves on. */
import type { FleetData, FleetRun, Revision, RunPurpose } from "../../protocol/records/index.js";
import { isSame } from "../metadata.js";
import { sumOf } from "../pool/sizing-counts.js";
import { planOf } from "./plan.js";
import { currentOf, isCurrentActive, isCurrentStable, revisionOf } from "./revisions.js";
import { blueGreenOf, pauseEndOf, currentStep, wantedWeight } from "./strategy.js";

/** Whether the pool has stored all that the Fleet wants now, so that its counts are fit to decide from. */
export function isPoolUpToDate(data: FleetData): boolean {
  return data.plan !== undefined && data.report?.plan === data.plan.number && isSame(data.plan.body, planOf(data));
}

/** The set whose filling the Fleet waits for. */
export function awaitedSet(data: FleetData): Revision {
  return data.attempt.abort ? revisionOf(data, data.stable) : currentOf(data);
}

/** Allocations count, because a busy fleet may never show all its free servers Ready at once. */
export function hasFilled({ counts }: Revision, allocationsBefore: number): boolean {
  if (!counts) return false;
  return counts.ready + Math.max(0, counts.ordinaryAllocations - allocationsBefore) >= counts.freeTarget;
}

export function isFilled(data: FleetData): boolean {
  return hasFilled(awaitedSet(data), data.attempt.allocationsBefore) && isPoolUpToDate(data);
}

/** A fleet that wants no free server is filled without one, which shows nothing: the wait begins when it wants some. */
export function awaitsFirstFill(data: FleetData): boolean {
  const held = sumOf(data.revisions, ({ counts }) => counts?.held ?? 0);
  return data.neverFilled === true && (data.spec.replicas > held || !currentOf(data).counts);
}

export function runFor({ runs, attempt }: FleetData, purpose: RunPurpose): FleetRun | undefined {
  return runs.find(
    (run) =>
      run.relevance === "current" && run.purpose === purpose && (purpose !== "step" || run.step === attempt.step),
  );
}

export function failedRun({ runs }: FleetData): FleetRun | undefined {
  return runs.find(
    ({ relevance, verdict }) => relevance === "current" && (verdict === "Failed" || verdict === "Error"),
  );
}

export function inconclusiveRun({ runs }: FleetData): FleetRun | undefined {
  return runs.find(({ relevance, verdict }) => relevance === "current" && verdict === "Inconclusive");
}

export function isOverdue(data: FleetData): boolean {
  return data.spec.progressDeadlineAbort === true && data.attempt.progress?.exceeded === true && !isCurrentStable(data);
}

/** A state's own transitions are tried before its parent's, so each of them gives way to a verdict here. */
function isHalted(data: FleetData): boolean {
  return data.spec.paused === true || failedRun(data) !== undefined || inconclusiveRun(data) !== undefined;
}

export const hasPassed = (data: FleetData, purpose: RunPurpose): boolean =>
  runFor(data, purpose)?.verdict === "Successful";

export function hasPassedPreview(data: FleetData): boolean {
  const isChecked = !blueGreenOf(data)?.prePromotionAnalysis || hasPassed(data, "pre");
  return isChecked && !isHalted(data) && isFilled(data);
}

export function isPauseOver(data: FleetData, now: number): boolean {
  return !isHalted(data) && now >= (pauseEndOf(data) ?? Infinity);
}

export function isWeightDue(data: FleetData): boolean {
  return wantedWeight(data) !== (data.attempt.weight ?? 0) && !isHalted(data) && isFilled(data);
}

export function isStepDone(data: FleetData, now: number): boolean {
  const step = currentStep(data);
  if (!step || isHalted(data)) return false;
  if (step.pause) return isPauseOver(data, now);
  return step.analysis ? hasPassed(data, "step") : isFilled(data);
}

export function maySwitch(data: FleetData): boolean {
  return !isCurrentActive(data) && !isHalted(data) && isFilled(data);
}

export function needsPostAnalysis(data: FleetData): boolean {
  return blueGreenOf(data)?.postPromotionAnalysis !== undefined && !data.attempt.fastTrack && !isCurrentStable(data);
}

function hasOldFreeServers({ revisions }: FleetData): boolean {
  return revisions.some(({ outgoing, counts }) => outgoing && counts && counts.ready + counts.starting > 0);
}

/** A fleet whose replicas are all in old matches wants no server yet, but its strict release has not begun either. */
export function isWaitingForExits(data: FleetData, isReplacing: boolean): boolean {
  const current = currentOf(data);
  if (current.counts?.reason?.code === "OlderProcessRunning") return true;
  const { type, recreate } = data.spec.strategy;
  const isStrictRelease = isReplacing && type === "Recreate" && recreate?.strict === true;
  return isStrictRelease && data.revisions.some((each) => each !== current && each.counts?.servers);
}

/** A fully allocated fleet on full hosts cannot try its new template, and its update may not wait for that. */
function hasNoRoomForTrial(data: FleetData): boolean {
  const held = sumOf(data.revisions, ({ counts }) => counts?.held ?? 0);
  return held >= data.spec.replicas && currentOf(data).counts?.obstacle === "no-room" && isPoolUpToDate(data);
}

export function isReplaced(data: FleetData): boolean {
  if (!isCurrentActive(data) || hasOldFreeServers(data) || isWaitingForExits(data, true)) return false;
  return isFilled(data) || hasNoRoomForTrial(data);
}

/** Whether the progress deadline's clock applies. Pauses, analyses and delays are not waits for servers. */
export function isWaitingToFill(data: FleetData, state: string): boolean {
  // Strict Recreate waits for as long as an old match lasts.
  if (isWaitingForExits(data, state === "Recreating")) return false;
  switch (state) {
    case "Stable":
      return awaitsFirstFill(data) || currentOf(data).counts?.obstacle !== undefined;
    case "PreAnalysis":
      return hasPassed(data, "pre");
    case "Stepping":
    case "Inconclusive":
      return !blueGreenOf(data) && !currentStep(data)?.pause && !currentStep(data)?.analysis;
    case "AwaitingPromotion":
    case "PostAnalysis":
    case "Aborted":
      return false;
    default:
      return true;
  }
}
