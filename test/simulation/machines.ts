/** A fleet of its own comes and goes on a HostPool, while its provider and everything else fail. */
import { POOL_LABEL } from "../../protocol/resources/index.js";
import { fleet } from "../support/world.js";
import { Cloud, hostPool, requesting } from "../support/world/cloud.js";
import { Faults } from "./faults.js";
import { SERVER } from "./fleets.js";
import { ensure, type Rule } from "./promises.js";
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
/** Longer than free servers are kept for want of room elsewhere. */
const EMPTYING_MS = 60_000;
/** A machine with no match has gone back by then. */
const LAST_MATCH_MS = 25_000;
/** Outlasts the wait for a machine whose request was lost, and the back-off after machines that never joined. */
const SETTLE_MS = 25 * 60_000;

/** The image that `requesting` names. */
const IMAGE = "game:1";
const USELESS = ["never join", "join short of disk", "die as they start"] as const;
const CRASHING_MS = 40_000;
/** The wait after a useless machine doubles from 15 s, and a pool looks at its machines every few seconds. */
const WAIT_GROWS_MS = 8000;
const WAIT_MAX_MS = 10 * 60_000;

const manifestOf = (replicas: number, scheduling = "Packed") =>
  fleet(BURST, replicas, {
    server: SERVER,
    spec: { scheduling },
    ...requesting(1, { nodeSelector: { [POOL_LABEL]: POOL } }),
  });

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

  async run(story: string[], seed: number): Promise<void> {
    const parts = [
      "meetFaults",
      "comeToRest",

      "shrinkAroundServers",
      "meetUselessMachines",
      "emptyAroundMatch",
      "leaveNothing",
    ] as const;
    for (const part of parts) {
      story.push(part);
      await this[part](seed);
    }
  }

  private async meetFaults(): Promise<void> {
    const { world, dice, builds } = this.stage;
    const { cloud } = this;
    builds[IMAGE] = { readyMs: dice.pick([0, 400, 8000]) };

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
    rule: Rule,
    trouble: () => string | false,
    act?: () => void,
    withinMs = SETTLE_MS,
  ): Promise<void> {
    const { world } = this.stage;
    for (const end = world.clock.now() + withinMs; trouble(); await world.advance(1000)) {
      if (this.broken) throw this.broken;
      const { state, data } = world.get("HostPool", POOL) ?? {};
      ensure(world.clock.now() < end, rule, `${trouble()}, and the pool is ${state}: ${data?.status.message}`);
      ensure(!data || data.status.message, "says-why", `the pool is ${state} for no reason`);
      act?.();
    }
  }

  private comeToRest(): Promise<void> {
    return this.converge(this.stage.dice.int(1, 2 * SERVERS_EACH));
  }

  /** Once its matches are over, the fleet has its size on the fewest machines. */
  private async converge(replicas: number, scheduling?: string): Promise<void> {
    await this.stage.world.apply(manifestOf(replicas, scheduling));
    await this.awaitSize(replicas);
    await this.awaitFewestMachines(replicas);
    await this.awaitSize(replicas);
  }

  private awaitSize(replicas: number): Promise<void> {
    const census = (): string => JSON.stringify(this.stage.world.census(BURST));
    return this.waitOut(
      "always-converges",
      () => census() !== JSON.stringify({ Ready: replicas }) && `${BURST} has ${census()}`,
      () => this.users.games.endMatches(BURST),
    );
  }

  private awaitFewestMachines(replicas: number): Promise<void> {
    const hasSurplus = (): boolean => this.cloud.running.length > Math.ceil(replicas / SERVERS_EACH);
    return this.waitOut(
      "no-machine-leaks",
      () => hasSurplus() && `[${this.cloud.running.join()}] run for ${replicas} servers`,
      () => this.users.games.endMatches(BURST),
    );
  }

  /** A fleet that is spread over its machines gets smaller, so servers must move. Their replacements may crash. */
  private async shrinkAroundServers(): Promise<void> {
    const { world, dice, builds } = this.stage;
    const { cloud } = this;
    const machines = dice.int(2, SPEC.maxHosts);
    await this.converge(machines * SERVERS_EACH, "Distributed");

    const replicas = dice.int(machines, (machines - 1) * SERVERS_EACH);
    const [working, boughtBefore] = [builds[IMAGE]!, cloud.bought.length];
    let fewestReady = replicas;
    const count = (): void => void (fewestReady = Math.min(fewestReady, world.census(BURST).Ready ?? 0));
    world.journal.listeners.push(count);
    if (dice.chance(0.5)) builds[IMAGE] = { readyMs: Infinity, crashMs: 200 };
    world.clock.after(CRASHING_MS, () => (builds[IMAGE] = working));
    await this.converge(replicas, "Distributed");
    world.journal.listeners.splice(world.journal.listeners.indexOf(count), 1);
    builds[IMAGE] = working;

    ensure(fewestReady === replicas, "shrinking-keeps-ready", `${fewestReady} of ${replicas} servers were left Ready`);
    ensure(cloud.bought.length === boughtBefore, "shrinking-keeps-ready", `it bought ${cloud.bought.at(-1)?.name}`);
  }

  /** The fleet needs one more machine, and the next three are of no use. */
  private async meetUselessMachines(seed: number): Promise<void> {
    const { world } = this.stage;
    const { cloud } = this;
    const [boughtBefore, runningBefore, checkPurchase] = [cloud.bought.length, cloud.running.length, cloud.onBuy!];
    const trouble = USELESS[seed % USELESS.length];
    cloud.makesDuds = trouble !== "join short of disk";
    if (trouble === "join short of disk") cloud.problem = { code: "NotEnoughDisk", message: "the disk is full" };
    if (trouble === "die as they start")
      cloud.onBuy = (name) => {
        checkPurchase(name);
        world.clock.after(5000, () => cloud.destroy(name));
      };

    const replicas = runningBefore * SERVERS_EACH + 1;
    await world.apply(manifestOf(replicas));
    const times = (): number[] => cloud.bought.slice(boughtBefore).map(({ boughtAt }) => boughtAt);
    await this.waitOut("useless-machines-back-off", () => {
      const kept = cloud.running.length - runningBefore;
      ensure(kept <= 1, "useless-machines-back-off", `it has ${kept} machines that ${trouble}, and needs one`);
      return times().length < 3 && `it has tried only ${times().length} machines that ${trouble}`;
    });
    const [first = 0, second = 0, third = 0] = times();
    ensure(
      third - second >= Math.min(second - first + WAIT_GROWS_MS, WAIT_MAX_MS),
      "useless-machines-back-off",
      `machines that ${trouble} were bought ${second - first} ms and then ${third - second} ms apart`,
    );
    Object.assign(cloud, { makesDuds: false, problem: undefined, onBuy: checkPurchase });
    await this.converge(replicas);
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
    const isOffered = (): string | false => kept() !== undefined && `an emptying machine still offers ${kept()}`;
    await this.waitOut("no-machine-leaks", isOffered, undefined, EMPTYING_MS);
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
