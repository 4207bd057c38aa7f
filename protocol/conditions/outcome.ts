import { messageOf } from "../errors.js";

export type Outcome<Value> = { ok: true; value: Value } | { ok: false; message: string };

/** Users' expressions run inside a shard's turn, so each may do only this much work. */
const EVALUATION_STEPS_MAX = 200_000;

/** Returns a function to call before each piece of work. It throws once the steps are used up. */
export function stepBudget(): (steps?: number) => void {
  let used = 0;
  return (steps = 1) => {
    used += steps;
    if (used > EVALUATION_STEPS_MAX) throw new Error(`it takes more than ${EVALUATION_STEPS_MAX} steps`);
  };
}

/** The parsing libraries and the interpreter throw; their callers get data. */
export function attempt<Value>(work: () => Value): Outcome<Value> {
  try {
    return { ok: true, value: work() };
  } catch (error) {
    return { ok: false, message: messageOf(error) };
  }
}

export function errorOf(work: () => unknown): string | undefined {
  const outcome = attempt(work);
  return outcome.ok ? undefined : outcome.message;
}
