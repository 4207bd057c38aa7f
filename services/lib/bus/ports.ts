/** The supervisor and the agent reach the world only through ports, so that the simulation can run them whole. */

export interface BusMessage {
  subject: string;
  data: Uint8Array;
  reply?: string;
}

export type Cancel = () => void;

export interface Bus {
  /**
   * At most once, and never throws: without a connection the message is dropped. With `isPublic` it leaves by the
   * connection that matchmakers' requests come by, where a flood of answers holds up nothing else.
   */
  publish(subject: string, data: Uint8Array, options?: { isPublic?: boolean }): void;
  /**
   * With `drain`, messages that were on their way when it is cancelled still arrive. Matchmakers reach only a
   * subscription that `isPublic`.
   */
  subscribe(
    subject: string,
    handle: (message: BusMessage) => void,
    options?: { drain?: boolean; isPublic?: boolean },
  ): Cancel;
  /** Resolves once the server has seen all that was sent before. Never rejects. */
  flush?(): Promise<void>;
}

export interface Clock {
  /** Milliseconds that never jump, for measuring how long something takes. */
  now(): number;
  /** Unix milliseconds by the machine's clock, which may be set forward or back at any moment. */
  wall(): number;
  /** With 0, runs once the input that has already arrived is handled. */
  after(milliseconds: number, run: () => void): Cancel;
}

const TIMER_MS_MAX = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Math.floor(performance.timeOrigin + performance.now()),
  wall: () => Date.now(),
  after(milliseconds, run) {
    if (milliseconds <= 0) {
      const immediate = setImmediate(run);
      return () => clearImmediate(immediate);
    }
    const timer = setTimeout(run, Math.min(milliseconds, TIMER_MS_MAX));
    return () => clearTimeout(timer);
  },
};

export function pause(clock: Clock, milliseconds: number): Promise<void> {
  return new Promise((resolve) => clock.after(milliseconds, resolve));
}
