/** A Fleet's `status`, as a function of its chart's state and the rest of its record. */
import type { FleetData, Revision, RunPurpose } from "../../protocol/records/index.js";
import type {
  FleetCondition,
  FleetPhase,
  FleetStatus,
  PauseCondition,
  RunSummary,
} from "../../protocol/resources/index.js";
import { RELEASE_STATES } from "../../protocol/resources/index.js";
import { timestampOf } from "../../protocol/views/metadata.js";
import { awaitsFirstFill, isWaitingForExits, runFor } from "./gates.js";
import { roleOf } from "./plan.js";
import { currentOf, isCurrentStable, revisionOf } from "./revisions.js";
import { blueGreenOf, canaryOf, stepsOf } from "./strategy.js";

type Outlook = [phase: FleetPhase, message?: string];

const WAITING_FOR_EXITS = "waiting for older processes to exit";

/** A pool that refills is Healthy. One that cannot is not. */
function stableOutlook(data: FleetData): Outlook {
  if (isWaitingForExits(data, false)) return ["Progressing", WAITING_FOR_EXITS];
  const { obstacle, reason } = currentOf(data).counts ?? {};
  if (obstacle) return ["Progressing", `waiting for servers: ${reason?.message}`];
  return awaitsFirstFill(data) ? ["Progressing", "waiting for servers"] : ["Healthy"];
}

function releaseOutlook(data: FleetData, state: string): Outlook {
  const { step = 0, pausedAt } = data.attempt;
  switch (state) {
    case "Inconclusive":
      return ["Paused", "InconclusiveAnalysis"];
    case "RollingUpdate":
      return ["Progressing", "replacing free servers"];
    case "Recreating":
      return ["Progressing", isWaitingForExits(data, true) ? WAITING_FOR_EXITS : "recreating free servers"];
    case "Previewing":
      return ["Progressing", "waiting for preview servers"];
    case "PreAnalysis":
      return ["Progressing", "running pre-promotion analysis"];
    case "AwaitingPromotion":
      return ["Paused", "BlueGreenPause"];
    case "Stepping":
      if (pausedAt !== undefined) return ["Paused", "CanaryPauseStep"];
      return ["Progressing", `step ${step + 1} of ${stepsOf(data).length}`];
    case "ScalingUp":
      return ["Progressing", "waiting for a full pool"];
    case "PostAnalysis":
      return ["Progressing", "running post-promotion analysis"];
    default:
      return stableOutlook(data);
  }
}

function outlookOf(data: FleetData, state: string): Outlook {
  const { abort, progress } = data.attempt;
  if (state === "Draining") return ["Progressing", "deleting: waiting for matches to end"];
  if (state === "Ending") return ["Progressing", "deleting"];
  if (state === "Aborted") return ["Degraded", `RolloutAborted: revision ${currentOf(data).number}: ${abort?.cause}`];
  if (progress?.exceeded) return ["Degraded", "ProgressDeadlineExceeded"];
  if (data.spec.paused) return ["Paused", "manually paused"];
  if (data.restart?.phase === "replacing") return ["Progressing", "restarting"];
  return releaseOutlook(data, state);
}

function pauseConditionsOf(data: FleetData): PauseCondition[] | undefined {
  const { pausedAt, inconclusiveAt } = data.attempt;
  const pauses: PauseCondition[] = [];
  if (pausedAt !== undefined) {
    pauses.push({ reason: canaryOf(data) ? "CanaryPauseStep" : "BlueGreenPause", startTime: timestampOf(pausedAt) });
  }
  if (inconclusiveAt !== undefined)
    pauses.push({ reason: "InconclusiveAnalysis", startTime: timestampOf(inconclusiveAt) });
  return pauses.length > 0 ? pauses : undefined;
}

/** An aborted release goes on showing the run that ended it. */
function runSummary(data: FleetData, purpose: RunPurpose): RunSummary | undefined {
  const { abort } = data.attempt;
  const run = abort
    ? data.runs.find((each) => each.purpose === purpose && each.name === abort.run)
    : runFor(data, purpose);
  if (!run) return undefined;
  return { name: run.name, status: run.verdict ?? "Pending", message: run.message };
}

/** Why a set lacks Ready servers, in the pool's words. */
function obstacleOf({ counts, number }: Revision): string {
  if (!counts) return `the set of revision ${number} is being created`;
  const causes = [counts.reason?.message, counts.lastFailure && `last failure: ${counts.lastFailure.message}`];
  return [`revision ${number} has ${counts.ready} of ${counts.freeTarget} servers Ready`, ...causes]
    .filter(Boolean)
    .join("; ");
}

/**
 * Why the fleet is not yet what its spec asks for, or undefined if it is. Deployment tools end their wait on this, so
 * it is stricter than the phase: the build must have run, and servers that a user added must have started.
 */
function whyNotReady(data: FleetData, state: string): string | undefined {
  const isSettled = state === "Stable" && isCurrentStable(data);
  // A pause halts nothing in a fleet that has no release to make.
  const [phase, message] = outlookOf(isSettled ? { ...data, spec: { ...data.spec, paused: undefined } } : data, state);
  if (phase === "Degraded" && !data.attempt.abort) return `${message}: ${obstacleOf(currentOf(data))}`;
  const isUnfilled = data.growing !== undefined || (data.neverFilled && data.spec.replicas > 0);
  if (isSettled && isUnfilled) return obstacleOf(currentOf(data));
  return phase === "Healthy" ? undefined : message;
}

function conditionsOf(data: FleetData, state: string, [phase, message = ""]: Outlook, now: number): FleetCondition[] {
  const condition = (type: FleetCondition["type"], holds: boolean, reason: string, text: string): FleetCondition => {
    const status = holds ? "True" : "False";
    const before = data.status.conditions?.find((each) => each.type === type && each.status === status);
    return { type, status, reason, message: text, lastTransitionTime: before?.lastTransitionTime ?? timestampOf(now) };
  };
  const { abort, progress } = data.attempt;
  const current = currentOf(data);
  const active = revisionOf(data, data.active);
  const isAvailable = data.status.readyReplicas > 0 || active.counts?.freeTarget === 0;
  const isCompleted = isCurrentStable(data);
  const releaseReason = isCompleted ? "ReleaseCompleted" : "Releasing";
  const progressReason = progress?.exceeded ? "ProgressDeadlineExceeded" : releaseReason;
  const wait = whyNotReady(data, state);
  const isStalled = phase === "Degraded";
  const readiness = isStalled ? (abort ? "RolloutAborted" : "ProgressDeadlineExceeded") : wait ? "Waiting" : "Ready";
  return [
    isAvailable
      ? condition("Available", true, "ServersAvailable", "the fleet has a Ready server, or wants none")
      : condition("Available", false, "NoReadyServer", obstacleOf(active)),
    abort
      ? condition("Progressing", false, "RolloutAborted", abort.cause)
      : condition("Progressing", !progress?.exceeded, progressReason, progress ? obstacleOf(current) : message),
    phase === "Paused" || data.spec.paused
      ? condition("Paused", true, "ReleasePaused", data.spec.paused ? "manually paused" : message)
      : condition("Paused", false, "NotPaused", ""),
    isCompleted
      ? condition("Completed", true, "ReleaseCompleted", `revision ${current.number} is stable`)
      : condition("Completed", false, "ReleaseInFlight", `revision ${current.number} is not stable`),
    condition("Healthy", phase === "Healthy", phase, message),
    // The three by which Helm and Flux judge any kind. They read Reconciling first, so it must give way to Stalled.
    condition("Ready", !wait, readiness, wait ?? ""),
    condition("Reconciling", Boolean(wait) && !isStalled, readiness, isStalled ? "" : (wait ?? "")),
    condition("Stalled", isStalled, readiness, isStalled ? (wait ?? "") : ""),
  ];
}

function unlessEmpty<Block extends object>(block: Block): Block | undefined {
  return Object.values(block).some((value) => value !== undefined) ? block : undefined;
}

export function statusOf(data: FleetData, state: string, now: number): FleetStatus {
  const { attempt } = data;
  const current = currentOf(data);
  const { ready = 0, starting = 0, held = 0 } = current.counts ?? {};
  const outlook = outlookOf(data, state);
  return {
    ...data.status,
    allocations: data.status.allocations ?? 0,
    phase: outlook[0],
    message: outlook[1],
    releaseState: RELEASE_STATES.find((name) => name === state),
    observedGeneration: data.meta.generation,
    currentRevision: current.number,
    stableRevision: revisionOf(data, data.stable).number,
    activeRevision: revisionOf(data, data.active).number,
    previewRevision: roleOf(data, current) === "preview" ? current.number : undefined,
    updatedReplicas: ready + starting + held,
    updatedReadyReplicas: ready,
    pauseConditions: pauseConditionsOf(data),
    abort: attempt.abort && true,
    abortedAt: attempt.abort && timestampOf(attempt.abort.at),
    promoteFull: attempt.fastTrack === "promote-full" || undefined,
    currentStepIndex: attempt.step,
    blueGreen:
      blueGreenOf(data) &&
      unlessEmpty({
        scaleUpPreviewCheckPoint: blueGreenOf(data)?.previewReplicaCount === undefined ? undefined : attempt.checkpoint,
        prePromotionAnalysisRunStatus: runSummary(data, "pre"),
        postPromotionAnalysisRunStatus: runSummary(data, "post"),
      }),
    canary:
      canaryOf(data) &&
      unlessEmpty({
        weight: isCurrentStable(data) ? undefined : (attempt.weight ?? 0),
        currentStepAnalysisRunStatus: runSummary(data, "step"),
        currentBackgroundAnalysisRunStatus: runSummary(data, "background"),
      }),
    conditions: conditionsOf(data, state, outlook, now),
  };
}
