/** A wait that doubles with each attempt. */
export interface BackOffPolicy {
  firstMs: number;
  maxMs: number;
}

/** The wait after attempt number `attempt`, counted from 0. */
export function backOffMs({ firstMs, maxMs }: BackOffPolicy, attempt: number): number {
  return Math.min(firstMs * 2 ** attempt, maxMs);
}

/** Between half of the wait and all of it, so that callers who failed together do not return together. */
export function jittered(waitMs: number, random: number): number {
  return waitMs * (0.5 + random / 2);
}
