import type { RecentSizes, ScalingDecision } from "../../protocol/records/index.js";
import { formatDuration } from "../../protocol/resources/index.js";

/** Past this many, the smallest peak is made to last longer instead, which errs towards keeping servers. */
const PEAKS_MAX = 32;

/** A size counts for `delayMs` after it was last wanted. */
export function rememberSize(
  recent: RecentSizes | undefined,
  wanted: number,
  delayMs: number,
  now: number,
): RecentSizes {
  const peaks = (recent?.peaks ?? []).filter(({ replicas, until }) => until > now && replicas > wanted);
  if (recent && recent.wanted > wanted) {
    const replicas = peaks.length >= PEAKS_MAX ? (peaks.pop()?.replicas ?? recent.wanted) : recent.wanted;
    peaks.push({ replicas, until: now + delayMs });
  }
  return { wanted, peaks };
}

/** Raises a decision to the largest size that still counts. */
export function delayScaleDown(decision: ScalingDecision, recent: RecentSizes, delayMs: number): ScalingDecision {
  const [peak] = recent.peaks;
  if (!peak || decision.outcome !== "size") return decision;
  const delay = `the scale-down delay of ${formatDuration(delayMs)}`;
  const message = `${recent.wanted} would do, but ${delay} keeps ${peak.replicas} until ${new Date(peak.until).toISOString()}`;
  return {
    ...decision,
    replicas: peak.replicas,
    limit: undefined,
    reason: { code: "ScaleDownDelayed", message },
  };
}
