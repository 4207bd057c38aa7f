/**
 * The `matches` provider: does a revision's share of crashed matches pass the stable revision's by too much?
 *
 * Crashes end sooner than good matches, so while matches run, a share is a range: from all of them ending well, to all
 * of them ending like those that have ended. Each verdict takes the ends of the two ranges that are least in its favour.
 */
import type { MatchesCounted, RevisionMatches } from "../../protocol/messages/index.js";
import type { OutcomeCounts } from "../../protocol/records/index.js";
import type { MatchesProvider } from "../../protocol/resources/index.js";
import type { EndOutcome } from "../../protocol/views/match.js";
import { counted } from "../../protocol/words.js";

const MIN_MATCHES = 50;
const MAX_INCREASE = 0.02;
/** Standard errors. It is high because the question is asked again after every few matches. */
const BEYOND_CHANCE = 3;
/** So that 3 in 100 is not more than 0.01 + 0.02. */
const ROUNDING = 1e-9;

/** A match that was cut short says nothing of its build, for good or ill. */
const MEANINGS: Record<EndOutcome, "good" | "crashed" | "cutShort"> = {
  Finished: "good",
  Expired: "good",
  Crashed: "crashed",
  Unhealthy: "crashed",
  OOMKilled: "crashed",
  Drained: "cutShort",
  Ended: "cutShort",
  HostLost: "cutShort",
};

interface Sample {
  /** The matches that were played to an end, good or bad. */
  played: number;
  crashed: number;
  running: number;
  cutShort: number;
}

export interface Comparison {
  phase: "Successful" | "Failed" | "Running";
  message: string;
  value: { current: Sample; stable: Sample };
}

function sampleOf({ running, outcomes }: RevisionMatches, countEnded: boolean, before: OutcomeCounts = {}): Sample {
  const sums = { good: 0, crashed: 0, cutShort: 0 };
  for (const [outcome, count] of Object.entries(outcomes) as [EndOutcome, number][])
    sums[countEnded && outcome === "Ended" ? "good" : MEANINGS[outcome]] += Math.max(0, count - (before[outcome] ?? 0));
  return { played: sums.good + sums.crashed, crashed: sums.crashed, running, cutShort: sums.cutShort };
}

const begun = ({ played, running, cutShort }: Sample): number => played + running + cutShort;
const highestShare = ({ crashed, played }: Sample): number => crashed / Math.max(played, 1);
/** The matches that it lacks are taken as good ones, too. */
const lowestShare = (sample: Sample, least: number): number => sample.crashed / Math.max(begun(sample), least);
const variance = (share: number, matches: number): number => (share * (1 - share)) / Math.max(matches, 1);
const percent = (share: number): string => `${Number((share * 100).toFixed(1))}%`;

function isWorse(current: Sample, stable: Sample, least: number, maxIncrease: number): boolean {
  const limit = Math.min(1, highestShare(stable) + maxIncrease);
  const matches = Math.max(begun(current), least);
  // Agresti and Coull's estimate: a stable revision that has not crashed yet may only have been lucky.
  const padded = Math.max(stable.played, matches) + 4;
  const luck = variance((stable.crashed + 2) / padded, padded);
  const doubt = variance(limit, matches) + Math.max(variance(highestShare(stable), stable.played), luck);
  return lowestShare(current, least) > limit + BEYOND_CHANCE * Math.sqrt(doubt) + ROUNDING;
}

function describe(current: Sample, stable: Sample, maxIncrease: number): string {
  const shareOf = (sample: Sample): string =>
    `${sample.crashed} of ${sample.played} (${percent(highestShare(sample))})`;
  const against = stable.played === 0 ? "and stable has played none" : `against ${shareOf(stable)} on stable`;
  return `matches that crashed: ${shareOf(current)}, ${against}; ${percent(maxIncrease)} more is allowed`;
}

function stillOpen({ running, cutShort }: Sample): string {
  const uncounted = cutShort > 0 ? `; ${cutShort} were ended, drained or lost, and do not count` : "";
  return `${running} running${uncounted}`;
}

/** `stableBefore` is what the stable revision had when the run began. */
export function compareCrashes(
  provider: MatchesProvider,
  counts: Pick<MatchesCounted, "current" | "stable">,
  stableBefore: OutcomeCounts,
): Comparison {
  const { minMatches = MIN_MATCHES, maxIncrease: allowed = MAX_INCREASE, countEnded = false } = provider;
  const [least, maxIncrease] = [Number(minMatches), Number(allowed)];
  const current = sampleOf(counts.current, countEnded);
  // Matches of the same hours are the fairer yardstick: an outage of a backend crashes both revisions.
  const recent = sampleOf(counts.stable, countEnded, stableBefore);
  const stable = recent.played >= least ? recent : sampleOf(counts.stable, countEnded);
  const [value, shares] = [{ current, stable }, describe(current, stable, maxIncrease)];

  if (isWorse(current, stable, least, maxIncrease)) return { phase: "Failed", message: shares, value };
  if (current.played < least) {
    const wanted = `${counted(least - current.played, "more match", "more matches")} to be played to the end`;
    const soFar = `${current.played} of ${least} so far, of which ${current.crashed} crashed`;
    return { phase: "Running", message: `waits for ${wanted}: ${soFar}; ${stillOpen(current)}`, value };
  }
  if (highestShare(current) <= lowestShare(stable, least) + maxIncrease + ROUNDING)
    return { phase: "Successful", message: shares, value };
  const message = `waits for more matches, since it is too close to call: ${shares}; ${stillOpen(current)}`;
  return { phase: "Running", message, value };
}
