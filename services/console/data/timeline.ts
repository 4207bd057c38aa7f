import { dropOldestStep, type Transition } from "../../../protocol/messages/inspection.js";

export const STEPS_KEPT_MAX = 200;

export interface Step extends Transition {
  /** The same in every browser, so that a link can name a step. */
  key: string;
}

export function withKeys(transitions: Transition[]): Step[] {
  const counts = new Map<number, number>();
  return transitions.map((transition) => {
    const count = counts.get(transition.at) ?? 0;
    counts.set(transition.at, count + 1);
    return { ...transition, key: `${transition.at}-${count}` };
  });
}

function signature({ at, event, sender, from, to }: Transition): string {
  return [at, event, sender, from, to].join(" ");
}

/**
 * Adds the steps that are not yet known, oldest first. An actor's history and its stream overlap, and
 * its history restarts when its shard moves, so neither replaces what is known.
 */
export function mergeTransitions(known: Transition[], heard: Transition[]): Transition[] {
  const unmatched = new Map<string, number>();
  for (const each of known) unmatched.set(signature(each), (unmatched.get(signature(each)) ?? 0) + 1);
  const added = heard.filter((each) => {
    const count = unmatched.get(signature(each)) ?? 0;
    unmatched.set(signature(each), count - 1);
    return count <= 0;
  });
  if (added.length === 0) return known;
  const merged = [...known, ...added].sort((left, right) => left.at - right.at);
  while (merged.length > STEPS_KEPT_MAX) dropOldestStep(merged, STEPS_KEPT_MAX);
  return merged;
}

/** Newest first. A run of one message that moved nothing is shown once, by its latest, unless the chosen step is in it. */
export function foldRepeats(steps: Step[], chosen: Step | undefined): { step: Step; count: number }[] {
  const rows: { step: Step; count: number }[] = [];
  const repeatKey = (step: Step): string => signature({ ...step, at: 0 }) + step.reason;
  for (const step of steps.toReversed()) {
    const newer = rows.at(-1);
    if (newer && step !== chosen && step.from === step.to && repeatKey(step) === repeatKey(newer.step)) newer.count++;
    else rows.push({ step, count: 1 });
  }
  return rows;
}
