/** Hosts that are far away, that the cloud takes back, and that are retired. */
import type { Address } from "../../protocol/addresses.js";
import { hostCredentialName } from "../../protocol/resources/index.js";
import { noticeOf } from "../../services/host/agent/core/spot-times.js";
import type { WorldHost } from "../support/world.js";
import { NO_FAULTS } from "../support/world/network.js";
import { firstCause } from "./checks/waits.js";
import { watch } from "./checks/watch.js";
import { OCEAN_MS } from "./fleets.js";
import { ensure, type Rule } from "./promises.js";
import type { Stage } from "./stage.js";

/** The longest that an agent takes to notice a dead connection across the ocean, and to make another. */
const BREAK_MS = 3200;
const NOTICE_MS = 12_000;
const WAIT_SECONDS_MAX = 120;

export class Departures {
  private readonly host: WorldHost;
  private readonly address: Address<"Host">;

  constructor(private readonly stage: Stage) {
    const { world, dice } = stage;
    const match = dice.pick(world.servers({ state: "Allocated" }));
    this.host = world.hosts.get(match?.data.host ?? "host-0")!;
    this.address = { kind: "Host", namespace: "", name: this.host.name };
  }

  async run(): Promise<void> {
    const { world, dice } = this.stage;
    await this.breakFarConnection();
    world.startHost("spare", this.host.options);
    if (dice.chance(0.5)) await this.giveNotice();
    await this.retire();
  }

  private async breakFarConnection(): Promise<void> {
    const { world, dice } = this.stage;
    const { name, process, agent } = this.host;
    process.distanceMs = OCEAN_MS;
    await world.advance(dice.int(500, 1500));
    const { length: before } = world.journal.events;
    process.isCutOff = true;
    await world.advance(BREAK_MS);
    process.isCutOff = false;
    agent.announce();
    await world.advance(2000);
    const flap = world.journal.events.slice(before).find(({ reason }) => reason === "HostSilent");
    ensure(!flap, "far-hosts-stay", `${name} was called silent after a break of ${BREAK_MS} ms`);
  }

  /** It comes while the control plane is away, to an agent that then restarts. */
  private async giveNotice(): Promise<void> {
    const { world, checks } = this.stage;
    const { name } = this.host;
    const notice = noticeOf("terminate", world.clock.now() + NOTICE_MS, world.clock.now());
    const { deadline } = notice;
    const supervisors = [...world.supervisors.keys()];
    for (const each of supervisors) world.killSupervisor(each);
    checks.drains.onAsked(name, deadline);
    this.host.agent.setSpotNotice(notice);
    world.startHost(name);
    for (const each of supervisors) world.startSupervisor(each);
    const isDrained = (): boolean =>
      Date.parse(this.record()?.data.spec.drainDeadline ?? "") <= Date.parse(deadline) &&
      world.servers({ host: name }).length === 0;
    await this.waitFor(isDrained, "notice-is-a-drain", `${name} is not drained by ${deadline}`);
    this.ensureWhy("SpotNotice");
  }

  private async retire(): Promise<void> {
    const { world, dice, checks } = this.stage;
    const { name, runtime, machine } = this.host;
    const credential = { kind: "Credential", namespace: "", name: hostCredentialName(name) } as const;
    const write = { writeId: world.newUid(), uid: world.newUid(), meta: {}, spec: { spec: { role: "host" } } };
    await world.ask(credential, { type: "api.create", ...write });
    watch(world, "Host", (is, was) => {
      const isPastRecall = was?.name === name && (!is || is.state === "Stopping");
      ensure(!isPastRecall || runtime.running().length === 0, "retired-is-gone", `${name} goes while it runs games`);
    });

    await world.ask(this.address, { type: "host.retire" });
    this.ensureWhy("Retiring");
    await world.advance(dice.int(1500, 4000));
    world.network.faults = { drop: 0.05, repeat: 0.2, late: 0.2, lateMs: 300 };
    const restartAt = world.clock.now() + dice.int(0, 12_000);
    const cancelRestart = world.clock.after(restartAt - world.clock.now(), () => {
      for (const each of [...world.supervisors.keys()]) world.startSupervisor(each);
    });
    await this.waitFor(
      () => {
        for (const server of world.servers({ host: name, state: "Allocated" })) {
          checks.servers.allowEnd(server.name);
          if (runtime.find(server.data.meta.uid)) world.endMatch(server.name);
        }
        return !this.record();
      },
      "retired-is-gone",
      `${name} is still there`,
    );
    cancelRestart();
    world.network.faults = NO_FAULTS;
    ensure(machine.content.isRetired, "retired-is-gone", `${name} is deleted, and its agent runs`);
    ensure(!world.get("Credential", credential.name, ""), "retired-is-gone", `${name} has left its credential`);
    world.hosts.delete(name);
    await world.advance(3000);
    ensure(!this.record(), "retired-is-gone", `${name} has come back`);
  }

  private record() {
    return this.stage.world.get("Host", this.host.name);
  }

  private ensureWhy(code: string): void {
    const cause = firstCause(this.stage.world, this.address);
    ensure(cause?.code === code, "says-why", `why says "${cause?.message}" of ${this.host.name}, and not ${code}`);
  }

  private async waitFor(isDone: () => boolean, rule: Rule, otherwise: string): Promise<void> {
    for (let seconds = 0; !isDone(); seconds++) {
      ensure(seconds < WAIT_SECONDS_MAX, rule, `after ${seconds} s ${otherwise}`);
      await this.stage.world.advance(1000);
    }
  }
}
