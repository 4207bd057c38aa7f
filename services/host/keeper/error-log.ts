/** The keeper's standard error is a file in its folder. It writes there only what it could not tell an agent. */
export function logError(doing: string, error: unknown): void {
  const detail = error instanceof Error ? error.stack : String(error);
  console.error(JSON.stringify({ time: Date.now(), pid: process.pid, msg: `could not ${doing}`, err: detail }));
}

/** For work whose failure, such as a full disk, must not end the keeper. */
export function attempt<Result>(doing: string, work: () => Result): Result | undefined {
  try {
    return work();
  } catch (error) {
    logError(doing, error);
    return undefined;
  }
}
