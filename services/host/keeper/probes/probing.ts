/** Repeats a check and counts its failures. It knows nothing of manifests, or of what is checked. */
import { messageOf } from "../../../../protocol/errors.js";
import { hasFreeDescriptor } from "../descriptors.js";
import { after, LATE_MS } from "../timers.js";

/**
 * Resolves if it passes. What it throws is shown to users, so it holds no secrets. It gives up when aborted.
 * Its time runs from its call of `begin`, so that what the host needs to set it up costs the game nothing.
 */
export type Check = (attempt: Attempt) => Promise<void>;

export interface Attempt {
  signal: AbortSignal;
  /** `whenLate` words the failure of a check that runs out of time. It may throw `CannotCheck`. */
  begin(whenLate?: (seconds: number) => string): void;
}

/** Thrown by a check that could not be made, through no fault of the game's. It counts neither way. */
export class CannotCheck extends Error {}

export interface Schedule {
  initialDelaySeconds: number;
  periodSeconds: number;
  timeoutSeconds: number;
  failureThreshold: number;
}

export interface Probing {
  check: Check;
  schedule: Schedule;
  /** Ends the probing, with no verdict. */
  signal: AbortSignal;
  /** Told whenever a check could not be made. */
  skipped(why: string): void;
}

type Outcome = "passed" | "skipped" | { failure: string };

/** Resolves early when the signal is aborted. */
export function pause(milliseconds: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal.aborted) return resolve();
    const end = (): void => {
      cancel();
      signal.removeEventListener("abort", end);
      resolve();
    };
    const cancel = after(milliseconds, end);
    signal.addEventListener("abort", end);
  });
}

export async function checkOnce(
  probing: Omit<Probing, "schedule"> & { schedule: Pick<Schedule, "timeoutSeconds"> },
): Promise<Outcome> {
  const { check, signal, skipped } = probing;
  const { timeoutSeconds } = probing.schedule;
  const attempt = new AbortController();
  let begin: Attempt["begin"] = () => {};
  const timeOut = new Promise<Parameters<typeof begin>[0]>((resolve) => (begin = resolve)).then(async (whenLate) => {
    const dueAt = performance.now() + timeoutSeconds * 1000;
    await pause(timeoutSeconds * 1000, attempt.signal);
    if (attempt.signal.aborted) throw new Error("it was given up");
    // After a pause of the keeper, the answer may be waiting unread.
    if (performance.now() - dueAt > LATE_MS) throw new CannotCheck("the keeper was late");
    throw new Error(whenLate?.(timeoutSeconds) ?? `it took more than ${timeoutSeconds} s`);
  });
  const giveUp = (): void => attempt.abort();
  signal.addEventListener("abort", giveUp);
  try {
    await Promise.race([check({ signal: attempt.signal, begin }), timeOut]);
    return "passed";
  } catch (error) {
    if (!(error instanceof CannotCheck) && hasFreeDescriptor()) return { failure: messageOf(error) };
    skipped(error instanceof CannotCheck ? error.message : "the keeper had no file descriptor");
    return "skipped";
  } finally {
    signal.removeEventListener("abort", giveUp);
    giveUp();
  }
}

async function* outcomes(probing: Probing): AsyncGenerator<Outcome> {
  const { schedule, signal } = probing;
  await pause(schedule.initialDelaySeconds * 1000, signal);
  while (!signal.aborted) {
    const nextAt = performance.now() + schedule.periodSeconds * 1000;
    const outcome = await checkOnce(probing);
    if (!signal.aborted) yield outcome;
    await pause(nextAt - performance.now(), signal);
  }
}

/** Resolves at the first success, or with the last failure if `failureThreshold` of them come first. */
export async function untilPasses(probing: Probing): Promise<string | undefined> {
  let failures = 0;
  for await (const outcome of outcomes(probing)) {
    if (outcome === "passed") break;
    if (outcome !== "skipped" && ++failures >= probing.schedule.failureThreshold) return outcome.failure;
  }
  return undefined;
}

/** Resolves with the last of `failureThreshold` failures in a row. */
export async function untilFails(probing: Probing): Promise<string | undefined> {
  let failures = 0;
  for await (const outcome of outcomes(probing)) {
    if (outcome === "passed") failures = 0;
    else if (outcome !== "skipped" && ++failures >= probing.schedule.failureThreshold) return outcome.failure;
  }
  return undefined;
}
