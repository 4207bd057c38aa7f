/**
 * A browser opens six connections to one gateway, for all of its windows together. Streams and requests that may be
 * slow share five of them, so that the pulse and a release's buttons never wait behind those.
 */
const PLACES = { stream: 2, request: 3 };

/** Runs `work` once a place is free in this browser. Rejects with the signal's reason if that comes first. */
export function withConnection<Result>(
  use: keyof typeof PLACES,
  signal: AbortSignal,
  work: () => Promise<Result>,
): Promise<Result> {
  const placed = new AbortController();
  const waiting = AbortSignal.any([signal, placed.signal]);
  return new Promise((resolve, reject) => {
    async function take(): Promise<void> {
      if (placed.signal.aborted) return;
      placed.abort();
      await work().then(resolve, reject);
    }
    const giveUp = (error: Error): void => void (placed.signal.aborted || reject(error));
    for (let place = 0; place < PLACES[use]; place++)
      navigator.locks.request(`${use} ${place}`, { signal: waiting }, take).catch(giveUp);
  });
}
