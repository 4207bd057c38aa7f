import { tuneHeap } from "./heap.js";

/** Of an agent whose host was retired. Whatever restarts agents must leave this one stopped. */
export const RETIRED_EXIT_CODE = 4;

/** What a long-running command has started, to be stopped in the opposite order. */
export class Lifetime {
  private readonly ending = new AbortController();
  private readonly stops: (() => unknown)[] = [];
  readonly signal: AbortSignal = this.ending.signal;
  /** Resolves when the command is asked to stop. */
  readonly ended: Promise<void> = new Promise((resolve) => this.signal.addEventListener("abort", () => resolve()));

  /** False when it ends because its start failed. */
  wasAskedToEnd = false;

  exitCode = 0;

  end(exitCode = this.exitCode): void {
    this.exitCode = exitCode;
    this.wasAskedToEnd = true;
    this.ending.abort();
  }

  atEnd(stop: () => unknown): void {
    this.stops.push(stop);
  }

  /** Gives up waiting, by throwing, once the command is asked to stop. */
  async unlessEnded<Value>(work: Promise<Value>): Promise<Value> {
    await Promise.race([work, this.ended]);
    this.signal.throwIfAborted();
    return work;
  }

  /** Runs every stop, also if one fails. */
  async stopAll(): Promise<void> {
    this.ending.abort();
    const errors: unknown[] = [];
    for (let stop = this.stops.pop(); stop; stop = this.stops.pop()) {
      try {
        await stop();
      } catch (error) {
        errors.push(error);
      }
    }
    if (errors.length > 0) throw errors[0];
  }
}

/** Starts a service, runs until Ctrl-C or SIGTERM, stops what it started, and exits. So does a start that fails. */
export async function runUntilSignalled(start: (lifetime: Lifetime) => Promise<void>): Promise<never> {
  const lifetime = new Lifetime();
  // A second signal changes nothing: `npm start` passes on a Ctrl-C that the terminal has already delivered.
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => lifetime.end());
  // A log that nobody reads any more must not end the service before it has cleaned up.
  for (const stream of [process.stdout, process.stderr]) stream.removeAllListeners("error").on("error", () => {});
  // Keeps the process alive until it is signalled.
  setInterval(() => {}, 2 ** 30);
  tuneHeap();
  try {
    await start(lifetime);
    await lifetime.ended;
  } catch (error) {
    if (!lifetime.signal.aborted) throw error;
  } finally {
    await lifetime.stopAll();
  }
  process.exit(lifetime.exitCode);
}
