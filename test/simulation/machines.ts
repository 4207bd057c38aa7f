/** A fleet of its own comes and goes on a HostPool, while its provider and everything else fail. */
import { POOL_LABEL } from "../../protocol/resources/index.js";
import { fleet } from "../support/world.js";
import { Cloud, hostPool, requesting } from "../support/world/cloud.js";
import { Faults } from "./faults.js";
import { SERVER } from "./fleets.js";
import { ensure } from "./promises.js";
import type { Stage } from "./stage.js";
import type { Users } from "./users/index.js";

const POOL = "cloud";
const BURST = "burst";
const SERVERS_EACH = 3;
const SPEC = {
  maxHosts: 4,
  scaleDownDelaySeconds: 2,
  joinTimeoutSeconds: 30,
  host: { cpu: SERVERS_EACH, memory: "1Gi" },
};
const ROUNDS = 30;
/** A machine with no match has gone back by then. */
const LAST_MATCH_MS = 25_000;
/** Outlasts the wait for a machine whose request was lost, and the back-off after machines that never joined. */
const SETTLE_MS = 15 * 60_000;

const manifestOf = (replicas: number) =>
  fleet(BURST, replicas, { server: SERVER, ...requesting(1, { nodeSelector: { [POOL_LABEL]: POOL } }) });

export class Machines {
  private readonly cloud: Cloud;
  /** The provider's own calls cannot throw to the story. */
  private broken: unknown;

  constructor(
    private readonly stage: Stage,
    private readonly users: Users,
    private readonly ending: { awaitAnswers(): Promise<void> },
  ) {
    this.cloud = new Cloud(stage.world);
    this.cloud.onBuy = (name) => this.noting(() => this.checkPurchase(name));
    this.cloud.onReturn = (name) => this.noting(() => this.checkReturn(name));
  }

  async run(): Promise<void> {
    const { world, dice } = this.stage;
    const { cloud } = this;
    // Every story begins with the hardest case: a machine that exists, and of which the pool has heard nothing.
    Object.assign(cloud, { bootMs: dice.int(1000, 6000), losesAnswers: true, listLagMs: 8000 });
    for (const manifest of [hostPool(POOL, SPEC), manifestOf(dice.int(1, 6))]) await world.apply(manifest);
    await this.waitOut("always-converges", () => cloud.bought.length === 0 && "no machine has been bought");

    const faults = new Faults(this.stage);
    const scalings: Promise<unknown>[] = [];
    for (let round = 0; round < ROUNDS; round++) {
      dice.row([
        [3, "scale", () => void scalings.push(world.sendApply(manifestOf(dice.int(0, 14))))],
        [4, "allocate", () => this.allocate()],
        [3, "game", () => this.users.games.play()],
        [2, "fault", () => faults.strike()],
        [2, "cloud", () => this.troubleCloud()],
      ])[1]();
      await world.advance(dice.pick([20, 600, 2000, 6000]));
      if (this.broken) throw this.broken;
      this.checkNoneIsForgotten();
    }
    faults.heal();
    Object.assign(cloud, { isDown: false, refuses: false, losesAnswers: false, makesDuds: false, listLagMs: 0 });
    await this.ending.awaitAnswers();
    await world.settle(Promise.all(scalings));
    await this.converge();
    await this.emptyAroundMatch();
    await this.leaveNothing();
  }

  private allocate(): void {
    const { matchmakers } = this.users;
    matchmakers.ask(matchmakers.newRequest({ wanted: "ready", fleet: BURST }));
  }

  private troubleCloud(): void {
    const { world, dice, checks } = this.stage;
    const { cloud } = this;
    const trouble = dice.pick(["isDown", "refuses", "losesAnswers", "makesDuds", "gateway", "reclaim"] as const);
    if (trouble === "gateway") return cloud.startGateway();
    if (trouble !== "reclaim") {
      cloud[trouble] = true;
      return void world.clock.after(dice.int(1000, 12_000), () => (cloud[trouble] = false));
    }
    const host = dice.pick(cloud.running);
    if (!host) return;
    checks.matches.allow(host, "HostLost");
    for (const { name } of world.servers({ host })) checks.servers.onReboot(name);
    for (const { placement } of world.hosts.get(host)?.runtime.running() ?? [])
      checks.servers.onReboot(placement.server.name);
    cloud.destroy(host);
  }

  private noting(check: () => void): void {
    try {
      check();
    } catch (error) {
      this.broken ??= error;
    }
  }

  private checkPurchase(name: string): void {
    const named = this.stage.world.get("HostPool", POOL)?.data.machines.some((each) => each.name === name);
    ensure(named, "machines-are-named", `${name} was bought, and the pool's stored record does not name it`);
    const { running } = this.cloud;
    ensure(running.length <= SPEC.maxHosts, "machines-are-named", `[${running.join()}] exist at once`);
  }

  /** A pool never gives back a machine that it takes for a stranger's, so one of its own would be paid for for ever. */
  private checkNoneIsForgotten(): void {
    const machines = this.stage.world.get("HostPool", POOL)?.data.machines ?? [];
    for (const name of this.cloud.running) {
      const isKnown = machines.some((each) => each.name === name && each.doubtedSince === undefined);
      ensure(isKnown, "no-machine-leaks", `${name} runs, and the pool has forgotten that it asked for it`);
    }
  }

  private checkReturn(host: string): void {
    const { world } = this.stage;
    const playing = world.hosts
      .get(host)
      ?.runtime.running()
      .find(({ view }) => ["Allocated", "Reserved"].includes(view.state));
    ensure(!playing, "match-is-safe", `${host} was given back during the match on ${playing?.placement.server.name}`);
  }

  private async waitOut(
    rule: "always-converges" | "no-machine-leaks",
    trouble: () => string | false,
    act?: () => void,
  ): Promise<void> {
    const { world } = this.stage;
    for (const end = world.clock.now() + SETTLE_MS; trouble(); await world.advance(1000)) {
      if (this.broken) throw this.broken;
      const { state, data } = world.get("HostPool", POOL) ?? {};
      ensure(world.clock.now() < end, rule, `${trouble()}, and the pool is ${state}: ${data?.status.message}`);
      ensure(!data || data.status.message, "says-why", `the pool is ${state} for no reason`);
      act?.();
    }
  }

  /** Once its matches are over, the fleet has its size on the fewest machines. */
  private async converge(): Promise<void> {
    const { world, dice } = this.stage;
    const replicas = dice.int(1, 2 * SERVERS_EACH);
    await world.apply(manifestOf(replicas));
    const endMatches = (): void => this.users.games.endMatches(BURST);
    const isShort = (): boolean => JSON.stringify(world.census(BURST)) !== JSON.stringify({ Ready: replicas });
    await this.waitOut(
      "always-converges",
      () => isShort() && `${BURST} has ${JSON.stringify(world.census(BURST))}`,
      endMatches,
    );
    const hasSurplus = (): boolean => this.cloud.running.length > Math.ceil(replicas / SERVERS_EACH);
    await this.waitOut(
      "no-machine-leaks",
      () => hasSurplus() && `[${this.cloud.running.join()}] run for ${replicas} servers`,
      endMatches,
    );
  }

  /** The pool is deleted during a match. Only that match may stay, since a free server would begin another. */
  private async emptyAroundMatch(): Promise<void> {
    const { world } = this.stage;
    const serversIn = (state: string) => world.servers({ fleet: BURST, state });
    await this.waitOut("always-converges", () => serversIn("Ready").length === 0 && `${BURST} has no Ready server`);
    this.allocate();
    await this.ending.awaitAnswers();
    await world.delete("HostPool", POOL);
    const kept = (): string | undefined => serversIn("Ready")[0]?.name;
    await this.waitOut("no-machine-leaks", () => kept() !== undefined && `an emptying machine still offers ${kept()}`);
    await world.advance(LAST_MATCH_MS);
    if (this.broken) throw this.broken;
    const isPlayed = (): string | false => serversIn("Allocated").length > 0 && "a match goes on";
    await this.waitOut("always-converges", isPlayed, () => this.users.games.endMatches(BURST));
  }

  private async leaveNothing(): Promise<void> {
    const { world } = this.stage;
    await world.delete("Fleet", BURST, { matches: "drain" });
    const isOurs = ({ name }: { name: string }): boolean => name.includes(`${POOL}-`);
    const left = (): string[] => [
      ...this.cloud.running,
      ...[...world.all("Host"), ...world.all("Credential")].filter(isOurs).map(({ name }) => name),
    ];
    await this.waitOut("no-machine-leaks", () => left().length > 0 && `its deletion has left [${left().join()}]`);
  }
}
