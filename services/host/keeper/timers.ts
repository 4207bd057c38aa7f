export type Cancel = () => void;

/** A timer that fires later than this follows a pause of the keeper, and answers may be waiting unread. */
export const LATE_MS = 100;
const TIMER_MS_MAX = 2 ** 31 - 1;

/** The bus has such a clock too, but importing it would load NATS and every schema into each keeper. */
export function after(milliseconds: number, run: () => void): Cancel {
  const timer = setTimeout(run, Math.max(0, Math.min(milliseconds, TIMER_MS_MAX)));
  return () => clearTimeout(timer);
}

/** Runs a task for each member at intervals, on one timer, which is set only while there are members. */
export class Poller<Member> {
  private readonly members = new Set<Member>();
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly everyMs: number,
    private readonly poll: (member: Member) => void,
  ) {}

  add(member: Member): void {
    this.members.add(member);
    this.timer ??= setInterval(() => this.members.forEach((each) => this.poll(each)), this.everyMs);
  }

  delete(member: Member): void {
    if (!this.members.delete(member) || this.members.size > 0) return;
    clearInterval(this.timer);
    this.timer = undefined;
  }
}

/** Setting the wall clock does not move it. Unlike `performance.now`, all processes share it until the host reboots. */
export function monotonicMs(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}
