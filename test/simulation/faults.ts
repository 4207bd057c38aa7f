import type { Process } from "../support/world/clock.js";
import { NO_FAULTS } from "../support/world/network.js";
import type { World } from "../support/world.js";
import type { Dice } from "./dice.js";
import type { PromiseChecks } from "./promises.js";

/** Breaks things at random. Each fault mends itself after a while, or at `heal`. */
export class Faults {
  private readonly mends = new Set<() => void>();
  private readonly names: string[];

  constructor(
    private readonly world: World,
    private readonly dice: Dice,
    private readonly promises: PromiseChecks,
  ) {
    this.names = [...world.supervisors.keys()];
  }

  private forAWhile(longestMs: number, mend: () => void): void {
    const once = (): void => void (this.mends.delete(once) && mend());
    this.mends.add(once);
    this.world.clock.after(this.dice.int(1, longestMs), once);
  }

  private cutOff(process: Process, longestMs: number): void {
    process.isCutOff = true;
    this.forAWhile(longestMs, () => (process.isCutOff = false));
  }

  strike(): string {
    const { world, dice } = this;
    const name = dice.pick(this.names);
    const running = world.supervisors.get(name);
    const host = dice.pick([...world.hosts.values()]);
    const fault = dice.weighted({
      network: 3,
      crash: 3,
      crashAll: 1,
      freeze: 2,
      partition: 2,
      handOver: 2,
      election: 1,
      agentCrash: 2,
      hostPartition: 1,
      reboot: 0.5,
    });
    const restartLater = (target: string): void => this.forAWhile(4000, () => world.startSupervisor(target));
    if (fault === "network") {
      world.network.faults = {
        drop: dice.pick([0, 0.02, 0.15]),
        repeat: dice.pick([0, 0.2]),
        late: dice.pick([0.05, 0.3]),
        lateMs: dice.pick([20, 300, 3000]),
      };
      this.forAWhile(8000, () => (world.network.faults = NO_FAULTS));
    } else if (fault === "crash" || fault === "crashAll") {
      for (const target of fault === "crash" ? [name] : this.names) {
        world.killSupervisor(target);
        restartLater(target);
      }
    } else if (fault === "freeze" && running) {
      running.process.freeze();
      this.forAWhile(6000, () => running.process.wake());
    } else if (fault === "partition" && running) this.cutOff(running.process, 6000);
    else if (fault === "handOver" && running) {
      void running.supervisor.leave();
      restartLater(name);
    } else if (fault === "election") {
      world.journal.isLeaderless = true;
      this.forAWhile(5000, () => (world.journal.isLeaderless = false));
    } else if (fault === "hostPartition") this.cutOff(host.process, dice.pick([8000, 45_000]));
    else if (fault === "agentCrash" || fault === "reboot") {
      world.killAgent(host.name);
      if (fault === "reboot") {
        for (const { placement } of host.runtime.running()) this.promises.onReboot(placement.server.uid);
        // Also those that it had accepted, or that are on their way to it.
        for (const { data } of world.servers({ host: host.name })) this.promises.onReboot(data.meta.uid);
        host.runtime.reboot();
      }
      this.forAWhile(7000, () => world.startHost(host.name));
    }
    return `${fault} ${fault.match(/agent|host|reboot/) ? host.name : name}`;
  }

  heal(): void {
    for (const mend of [...this.mends]) mend();
  }
}
