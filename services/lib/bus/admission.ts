const SHORT_QUEUE = 512;
const SHEDDING_MS = 1000;

/**
 * A queue's bound. A burst may fill all of it. Once it has overflowed, the queue is kept short until refusals stop:
 * under lasting overload a long queue serves no more requests, and makes each wait until its caller has sent it again.
 */
export class Admission {
  private shedsUntil = 0;

  constructor(private readonly lengthMax: number) {}

  refuses(length: number, now: number): boolean {
    const limit = now < this.shedsUntil ? Math.min(this.lengthMax, SHORT_QUEUE) : this.lengthMax;
    if (length >= limit) this.shedsUntil = now + SHEDDING_MS;
    return length >= limit;
  }
}
