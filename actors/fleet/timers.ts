/** What a Fleet does because time has passed or counts have changed. */
import type { FleetData, Revision } from "../../protocol/records/index.js";
import { DEFAULT_ABORT_SCALE_DOWN_DELAY_SECONDS } from "../../protocol/resources/index.js";
import { hasFilled, isFilled, isPoolUpToDate, isWaitingToFill } from "./gates.js";
import { isClosing, isNeeded } from "./plan.js";
import { withAttempt } from "./release.js";
import { currentOf, fitHistory, isReferenced, previousOf, revisionOf } from "./revisions.js";
import { gatesOf, pauseEndOf } from "./strategy.js";

function endDelays(data: FleetData, now: number, state: string): FleetData {
  const gates = gatesOf(data);
  const isChecking = state === "PostAnalysis" && gates?.scaleDownDelaySeconds === undefined;
  if (isChecking || state === "Inconclusive") return data;
  const limit = gates ? (gates.scaleDownDelayRevisionLimit ?? Infinity) : 0;
  const waiting = data.revisions.filter(({ scaleDownAt = 0 }) => now < scaleDownAt).toReversed();
  const staying = new Set(waiting.slice(0, limit));
  const revisions = data.revisions.map((each) =>
    each.scaleDownAt === undefined || staying.has(each) ? each : { ...each, scaleDownAt: undefined },
  );
  return { ...data, revisions };
}

function shrinkAbortedSet(data: FleetData, now: number): FleetData {
  const { abort } = data.attempt;
  if (!abort || abort.size.rule === "none") return data;
  const delaySeconds = gatesOf(data)?.abortScaleDownDelaySeconds ?? DEFAULT_ABORT_SCALE_DOWN_DELAY_SECONDS;
  if (delaySeconds === 0) return withAttempt(data, { abort: { ...abort, scaleDownAt: undefined } });
  if (abort.scaleDownAt === undefined) {
    return isFilled(data) ? withAttempt(data, { abort: { ...abort, scaleDownAt: now + delaySeconds * 1000 } }) : data;
  }
  if (now < abort.scaleDownAt) return data;
  return withAttempt(data, { abort: { ...abort, size: { rule: "none" }, scaleDownAt: undefined } });
}

function noteFirstFill(data: FleetData, _now: number, state: string): FleetData {
  const hasFilledOnce = data.neverFilled && state === "Stable" && currentOf(data).proven && isFilled(data);
  return hasFilledOnce ? { ...data, neverFilled: undefined } : data;
}

function noteGrowth(data: FleetData): FleetData {
  const { growing } = data;
  if (!growing) return data;
  const current = currentOf(data);
  const hasGrown =
    isPoolUpToDate(data) && hasFilled(current, current.set === growing.set ? growing.allocationsBefore : 0);
  return hasGrown ? { ...data, growing: undefined } : data;
}

function advanceRestart(data: FleetData, now: number): FleetData {
  const at = data.spec.restartAt;
  if (at === undefined) return { ...data, restart: undefined };
  const restart = data.restart?.at === at ? data.restart : { at, phase: "waiting" as const };
  const active = revisionOf(data, data.active);
  if (restart.phase === "waiting" && now >= Date.parse(at)) {
    return {
      ...data,
      restart: {
        at,
        phase: "replacing",
        restartBefore: Date.parse(at),
        allocationsBefore: active.counts?.ordinaryAllocations,
      },
    };
  }
  if (restart.phase !== "replacing" || !isPoolUpToDate(data)) return { ...data, restart };
  const { ready = 0, unplaced = 0, freeTarget = 0 } = active.counts ?? {};
  // Servers for which no host has room would hold the restart up for ever.
  const isRefilled = hasFilled(active, restart.allocationsBefore ?? 0) || (ready > 0 && ready + unplaced >= freeTarget);
  if (!isRefilled || data.revisions.some(({ counts }) => counts?.stale)) return data;
  return {
    ...data,
    restart: { at, phase: "done", restartBefore: restart.restartBefore },
    status: { ...data.status, restartedAt: at },
  };
}

/** A new peak is progress. A crash loop reaches the same peak again and again, and is not. */
function watchProgress(data: FleetData, now: number, state: string): FleetData {
  if (!isWaitingToFill(data, state)) return withAttempt(data, { progress: undefined });
  const { counts } = currentOf(data);
  const level = counts ? counts.ready + counts.held : 0;
  const known = data.attempt.progress;
  let progress = known && level <= known.peak ? known : { peak: level, since: now };
  if (data.spec.paused || state === "Inconclusive") {
    return withAttempt(data, { progress: { ...progress, suspendedAt: progress.suspendedAt ?? now } });
  }
  if (progress.suspendedAt !== undefined) {
    progress = { ...progress, since: progress.since + now - progress.suspendedAt, suspendedAt: undefined };
  }
  const seconds = data.spec.progressDeadlineSeconds;
  const exceeded = now >= progress.since + seconds * 1000 || undefined;
  return withAttempt(data, { progress: { ...progress, exceeded } });
}

/** Lets go of sets that nothing needs, and of revisions beyond the history limit. */
function trimHistory(data: FleetData): FleetData {
  if (!isPoolUpToDate(data)) return fitHistory(data);
  const isSpent = (revision: Revision): boolean => !revision.counts?.servers && !isNeeded(data, revision);
  // Aborted builds must not push out the revision that an undo would need.
  const previous = previousOf(data);
  const old = data.revisions
    .filter((revision) => !isReferenced(data, revision))
    .sort((left, right) => Number(left === previous) - Number(right === previous));
  const beyondLimit = new Set(old.slice(0, Math.max(0, old.length - data.spec.revisionHistoryLimit)));
  const revisions = data.revisions.flatMap((revision): Revision[] => {
    if (!isSpent(revision)) return [revision];
    if (beyondLimit.has(revision) || !revision.template) return [];
    // Agones' clients expect an empty set to go at once.
    const keepsSet = gatesOf(data) !== undefined && revision.counts !== undefined;
    const emptied = { ...revision, previewOnly: undefined };
    return [keepsSet ? emptied : { ...emptied, planned: undefined, counts: undefined }];
  });
  return fitHistory({ ...data, revisions });
}

/** Those that need up-to-date counts come before those that change the plan. */
const CHORES = [noteFirstFill, noteGrowth, advanceRestart, shrinkAbortedSet, trimHistory, endDelays, watchProgress];

export function keepUp(data: FleetData, now: number, state: string): FleetData {
  const followers = data.followers.filter(({ until }) => now < until);
  return { ...(isClosing(data) ? [] : CHORES).reduce((next, chore) => chore(next, now, state), data), followers };
}

/** A time that has passed and is still here waits for a halt to end, which is a message of its own. */
export function nextWake(data: FleetData, now: number): number | undefined {
  const { attempt, restart, spec } = data;
  const { progress } = attempt;
  const times = [
    pauseEndOf(data),
    data.config?.checkAt,
    attempt.abort?.scaleDownAt,
    progress && progress.suspendedAt === undefined ? progress.since + spec.progressDeadlineSeconds * 1000 : undefined,
    restart?.phase === "waiting" ? Date.parse(restart.at) : undefined,
    ...data.revisions.map(({ scaleDownAt }) => scaleDownAt),
    ...data.replies.map(({ giveUpAt }) => giveUpAt),
    ...data.followers.map(({ until }) => until),
  ].filter((time): time is number => time !== undefined && time > now);
  return times.length > 0 ? Math.min(...times) : undefined;
}
