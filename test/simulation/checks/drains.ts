/** Which deadlines of drains have come, judged by what administrators asked for and by a watch of the Hosts. */
import type { World } from "../../support/world.js";
import { watch } from "./watch.js";

export class Drains {
  /** By host and deadline: when it was taken back. */
  private readonly asked = new Map<string, Map<string, number>>();
  /** A deadline is a time on the wall clock, so a supervisor whose clock is ahead reaches it early. */
  private mostAheadMs = 0;

  constructor(private readonly world: World) {
    watch(world, "Host", (is, was) => {
      const deadline = was?.data.spec.drainDeadline;
      const deadlines = this.asked.get(was?.name ?? "");
      if (deadline && deadline !== is?.data.spec.drainDeadline && deadlines?.has(deadline))
        deadlines.set(deadline, world.clock.now());
    });
    world.journal.listeners.push(() => {
      for (const { process } of world.supervisors.values())
        this.mostAheadMs = Math.max(this.mostAheadMs, process.clockAheadMs);
    });
  }

  onAsked(host: string, deadline: string): void {
    this.asked.set(host, (this.asked.get(host) ?? new Map()).set(deadline, Infinity));
  }

  /** Whether that deadline, or any, came before it was taken back. */
  hasCome(host: string | undefined, only?: string): boolean {
    return [...(this.asked.get(host ?? "") ?? [])].some(
      ([deadline, until]) =>
        (only ?? deadline) === deadline &&
        Date.parse(deadline) <= Math.min(until, this.world.clock.now()) + this.mostAheadMs,
    );
  }
}
