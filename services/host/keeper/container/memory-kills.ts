/**
 * The kernel's own count of the processes that it has killed for memory. An engine may not say that it was one of
 * those: Podman 4.3 never does. A container's cgroup has a count too, but the engine removes that with the container.
 */
import { readFileSync } from "node:fs";

const LOOK_EVERY_MS = 1000;
/** A large process takes a while to die. */
const DYING_MS = 5000;
const KEPT_MAX = 1000;

function kernelCount(): number {
  try {
    return Number(/^oom_kill (\d+)$/m.exec(readFileSync("/proc/vmstat", "utf8"))?.[1]);
  } catch {
    return NaN;
  }
}

export class MemoryKills {
  /** For each kill that no container has claimed, the two looks between which it came, on the wall clock. */
  private unclaimed: { after: number; before: number }[] = [];
  private last = { count: NaN, at: 0 };
  private timer?: NodeJS.Timeout;

  constructor(private readonly count: () => number = kernelCount) {}

  watch(): void {
    if (this.timer) return;
    this.look();
    this.timer = setInterval(() => this.look(), LOOK_EVERY_MS).unref();
  }

  /** Whether a kill came just before this exit. Each kill explains one exit. */
  claim(exitedAt: number): boolean {
    this.look();
    const index = this.unclaimed.findIndex(({ after, before }) => after <= exitedAt && exitedAt <= before + DYING_MS);
    if (index >= 0) this.unclaimed.splice(index, 1);
    return index >= 0;
  }

  private look(): void {
    const now = { count: this.count(), at: Date.now() };
    for (let count = this.last.count; count < now.count; count++)
      this.unclaimed.push({ after: this.last.at, before: now.at });
    this.unclaimed = this.unclaimed.slice(-KEPT_MAX);
    this.last = now;
  }
}
