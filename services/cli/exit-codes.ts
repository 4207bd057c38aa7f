/** A wait that ran out of time, where a script must be able to tell that from a failure. */
export class TimedOut extends Error {}

export const exitCodeOf = (error: unknown): number => (error instanceof TimedOut ? 3 : 1);
