import type { Process } from "../support/world/clock.js";
import { NO_FAULTS } from "../support/world/network.js";
import type { Stage } from "./stage.js";

/** Breaks the product's surroundings at random. Each fault mends itself after a while, or at `heal`. */
export class Faults {
  private readonly mends = new Set<() => void>();
  private readonly supervisors: string[];

  constructor(private readonly stage: Stage) {
    this.supervisors = [...stage.world.supervisors.keys()];
  }

  strike(): string {
    const { world, dice, callers } = this.stage;
    const supervisor = dice.pick(this.supervisors);
    const running = world.supervisors.get(supervisor);
    const host = dice.pick([...world.hosts.values()]);
    const gateway = dice.pick([...callers.gateways.values()]);
    const caller = dice.pick([gateway.process, ...callers.processes]);
    const [name, strike] = dice.row([
      [3, "a bad network", () => this.spoilNetwork()],
      [3, `kill ${supervisor}`, () => this.killSupervisor(supervisor)],
      [1, "kill every supervisor", () => this.supervisors.forEach((each) => this.killSupervisor(each))],
      [2, `freeze ${supervisor}`, () => running && this.freeze(running.process)],
      [2, `cut off ${supervisor}`, () => running && this.cutOff(running.process, 6000)],
      [2, `stop ${supervisor}`, () => this.stopSupervisor(supervisor)],
      [2, `set the clock of ${supervisor}`, () => running && this.setClock(running.process)],
      [0.5, `set the clock of ${host.name}`, () => this.setClock(host.process)],
      [1, "a journal election", () => this.holdElection()],
      [1.5, "the history is away", () => this.takeHistoryAway()],
      [2, `kill the agent of ${host.name}`, () => this.killAgent(host.name)],
      [1, `cut off ${host.name}`, () => this.cutOff(host.process, dice.pick([8000, 45_000]))],
      [0.5, `reboot ${host.name}`, () => this.reboot(host.name)],
      [1, `kill ${gateway.process.name}`, () => this.killGateway(gateway.process.name)],
      [1.5, `cut off ${caller.name}`, () => this.cutOff(caller, 3000)],
    ]);
    strike();
    return name;
  }

  heal(): void {
    for (const mend of [...this.mends]) mend();
  }

  private forAWhile(longestMs: number, mend: () => void): void {
    const once = (): void => void (this.mends.delete(once) && mend());
    this.mends.add(once);
    this.stage.world.clock.after(this.stage.dice.int(1, longestMs), once);
  }

  private spoilNetwork(): void {
    const { world, dice } = this.stage;
    world.network.faults = {
      drop: dice.pick([0, 0.02, 0.15]),
      repeat: dice.pick([0, 0.2]),
      late: dice.pick([0.05, 0.3]),
      lateMs: dice.pick([20, 300, 3000]),
    };
    this.forAWhile(8000, () => (world.network.faults = NO_FAULTS));
  }

  private cutOff(process: Process, longestMs: number): void {
    process.isCutOff = true;
    this.forAWhile(longestMs, () => (process.isCutOff = false));
  }

  private setClock(process: Process): void {
    process.clockAheadMs = this.stage.dice.pick([-3_600_000, -120_000, 120_000, 3_600_000]);
    this.forAWhile(20_000, () => (process.clockAheadMs = 0));
  }

  private freeze(process: Process): void {
    process.freeze();
    this.forAWhile(6000, () => process.wake());
  }

  private killSupervisor(name: string): void {
    this.stage.world.killSupervisor(name);
    this.forAWhile(4000, () => this.stage.world.startSupervisor(name));
  }

  private stopSupervisor(name: string): void {
    void this.stage.world.supervisors.get(name)?.supervisor.leave();
    this.forAWhile(4000, () => this.stage.world.startSupervisor(name));
  }

  private holdElection(): void {
    const { journal } = this.stage.world;
    journal.isLeaderless = true;
    this.forAWhile(5000, () => (journal.isLeaderless = false));
  }

  private takeHistoryAway(): void {
    const { history } = this.stage.world;
    history.isAway = true;
    this.forAWhile(20_000, () => (history.isAway = false));
  }

  private killGateway(name: string): void {
    this.stage.callers.gateways.get(name)!.kill();
    this.forAWhile(4000, () => this.stage.callers.startGateway(name));
  }

  private killAgent(host: string): void {
    this.stage.world.killAgent(host);
    this.forAWhile(7000, () => this.stage.world.hosts.has(host) && this.stage.world.startHost(host));
  }

  private reboot(host: string): void {
    const { world, checks } = this.stage;
    const { runtime, machine } = world.hosts.get(host)!;
    this.killAgent(host);
    for (const { placement } of runtime.running()) checks.servers.onReboot(placement.server.name);
    // Also those that it had accepted, or that are on their way to it.
    for (const { name } of world.servers({ host })) checks.servers.onReboot(name);
    runtime.reboot();
    machine.reboot();
  }
}
