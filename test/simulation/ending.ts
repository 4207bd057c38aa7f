/** What follows a story once its faults are mended. Each part checks what must hold when all is quiet. */
import { isDeepStrictEqual } from "node:util";
import type { RecordOf } from "../../protocol/records/index.js";
import { ROLE_LABEL } from "../../protocol/resources/index.js";
import { checkWaitIsExplained } from "./checks/waits.js";
import { Departures } from "./departures.js";
import { BUFFER, currentOf, FLEET, gatesOf, imageOf, neverReady, OTHER_FLEET } from "./fleets.js";

import { Mishaps } from "./mishaps.js";
import { Broken, ensure, type Rule } from "./promises.js";
import type { Stage } from "./stage.js";
import { withstandFlood } from "./strain.js";
import { Trial } from "./trial.js";
import type { Users } from "./users/index.js";

/** The longest crash back-off, and then some. */
const CONVERGE_MS = 150_000;
/** The documented default of --remember-seconds, less the time that a restart and the retries may take. */
const REMEMBERED_MS = 600_000 - 40_000;

export class Ending {
  constructor(
    private readonly stage: Stage,
    private readonly users: Users,
    private readonly storyBeganAt: number,
  ) {}

  /** Looks a few times a second, which is far cheaper than after every step. `obstacle` is undefined at the end. */
  private async waitOut(rule: Rule, obstacle: () => string | false | undefined, meanwhile?: () => void): Promise<void> {
    const { world, callers } = this.stage;
    const giveUpAt = world.clock.now() + CONVERGE_MS;
    for (let found = obstacle(); found; found = obstacle()) {
      if (world.clock.now() >= giveUpAt) throw new Broken(rule, `after ${CONVERGE_MS / 1000} s ${found}`);
      if (callers.open === 0) meanwhile?.();
      await world.advance(250);
    }
  }

  async awaitAnswers(): Promise<void> {
    const { world, callers } = this.stage;
    await this.waitOut("always-converges", () =>
      world.isReady ? callers.open > 0 && `${callers.open} calls have no answer` : "a supervisor is not ready",
    );
  }

  /** A drain's deadline leaves no server on its host. */
  async awaitDrains(): Promise<void> {
    const { world } = this.stage;
    const isDue = ({ data }: RecordOf<"Host">): boolean =>
      Date.parse(data.spec.drainDeadline ?? "") < world.clock.now() + 60_000;
    await this.waitOut("always-converges", () => {
      const left = world.all("Host").find((host) => isDue(host) && world.servers({ host: host.name }).length > 0);
      return left && `${left.name} has servers past its drain's deadline`;
    });
  }

  /** With every host closed, servers wait and must say so. Then a host is opened. */
  async openAHost(): Promise<void> {
    const { world } = this.stage;
    const { administrators } = this.users;
    if (administrators.hasOpenHost) return;
    const unplaced = () => world.servers({ state: "PortAllocation" });
    const before = new Set(unplaced().map(({ name }) => name));
    await world.advance(4000);
    for (const server of unplaced().filter(({ name }) => before.has(name)))
      checkWaitIsExplained(world, server, "waits for a host");
    await this.waitOut(
      "always-converges",
      () => !administrators.hasOpenHost && "no host could be uncordoned",
      () => administrators.drain(),
    );
  }

  /** Few stories end at a gate by chance, so most of those that have gates get one more release. */
  async reachGate(): Promise<void> {
    const { world, dice, checks } = this.stage;
    const { releases } = checks;
    if (!gatesOf(releases.fleet.data) || releases.waitsForPerson() || dice.chance(0.3)) return;
    this.users.operator.release(dice.pick(["good:1", "good:2", "good:3"]), this.roomBesideMatches());
    await this.awaitAnswers();
    for (let seconds = 0; seconds < 10 && !releases.waitsForPerson(); seconds++) await world.advance(1000);
  }

  private roomBesideMatches(): number {
    const { world, dice } = this.stage;
    return world.servers({ fleet: FLEET, state: "Allocated" }).length + dice.int(2, 5);
  }

  /** What holds while a release waits for a person. */
  async checkStandstill(): Promise<void> {
    const { world, checks } = this.stage;
    const { releases } = checks;
    // After a promote past a step, the canary's weight still follows once its servers have started.
    if (releases.waitsForPerson()) await world.advance(5000);
    if (!releases.waitsForPerson()) return;
    const before = releases.snapshot();
    await world.restartControlPlane();
    await world.advance(4000);
    const after = releases.snapshot();
    ensure(
      isDeepStrictEqual(before, after),
      "restart-changes-nothing",
      `a restart turned ${JSON.stringify(before)} into ${JSON.stringify(after)}`,
    );
    checkWaitIsExplained(world, releases.fleet, `is ${releases.fleet.state}`);

    const { data } = releases.fleet;
    if (neverReady(releases.images.get(data.status.activeRevision!)!)) return;
    if (data.spec.strategy.blueGreen)
      await this.waitOut("counts-show-one-pool", () => !releases.showsOnePool() && "the counts are of both pools");
    if (data.attempt.weight) await this.checkCanaryShare(data.attempt.weight);
  }

  private async checkCanaryShare(weight: number): Promise<void> {
    const { world, checks } = this.stage;
    const { matchmakers } = this.users;
    const { data } = checks.releases.fleet;
    const isStocked = (set: string): boolean =>
      world.servers({ set, state: "Ready" }).some((server) => !this.isDraining(server));
    const { credit } = world.get("Pool", FLEET)!.data;
    for (let [made, toCanary] = [0, 0]; [data.active, currentOf(data).set].every(isStocked) && made < 4;) {
      const request = matchmakers.newRequest({ wanted: "ready", fleet: FLEET });
      matchmakers.ask(request, ({ metadata }) => (toCanary += Number(metadata?.labels[ROLE_LABEL] === "canary")));
      await this.awaitAnswers();
      const due = Math.floor((credit + ++made * weight) / 100);
      ensure(toCanary === due, "canary-is-exact", `at ${weight}% it got ${toCanary} of ${made}, and was due ${due}`);
    }
  }

  /** Few stories set a clock forward while it matters, so half of them end that way. The outage's retries judge it. */
  async setClocksForward(): Promise<void> {
    const { world, dice } = this.stage;
    if (dice.chance(0.5)) return;
    for (const aheadMs of [3_600_000, 0]) {
      for (const { process } of world.supervisors.values()) process.clockAheadMs = aheadMs;
      await world.advance(3000);
    }
  }

  /** Every supervisor and agent is down for minutes. After that, every grant and every write must still be known. */
  async outlastOutage(): Promise<void> {
    const { world } = this.stage;
    const [supervisors, hosts] = [[...world.supervisors.keys()], [...world.hosts.keys()]];
    const outageMs = this.storyBeganAt + REMEMBERED_MS - world.clock.now();
    if (outageMs < 0) return;
    for (const name of supervisors) world.killSupervisor(name);
    for (const name of hosts) world.killAgent(name);
    await world.advance(outageMs);
    for (const name of hosts) world.startHost(name);
    for (const name of supervisors) world.startSupervisor(name);
    await this.awaitAnswers();
    this.users.api.readBack([...world.all("Fleet"), ...world.all("Host"), ...world.servers()]);
    await world.advance(2000);
    this.users.matchmakers.retryEveryGrant();
    await this.awaitAnswers();
  }

  /** Few stories undo just after an aborted build and its fix, so some get that. */
  async undoPastAbort(): Promise<void> {
    const { operator } = this.users;
    if (this.stage.dice.chance(0.3)) return;
    const acts = [
      () => operator.release("hangs:1"),
      () => operator.verb("abort"),
      () => operator.release("good:2"),
      () => operator.verb("undo"),
    ];
    for (const act of acts) {
      act();
      await this.awaitAnswers();
    }
  }

  /** A good build and enough promotes must bring every fleet to its size. */
  async converge(): Promise<void> {
    const { dice, checks } = this.stage;
    const { operator } = this.users;
    const { releases } = checks;
    operator.configure("final");
    await this.awaitAnswers();
    // A shard that has not yet seen the journal return answers Busy, and a person would try again.
    await this.waitOut(
      "always-converges",
      () => imageOf(releases.fleet.data.spec.template) !== "final:1" && "the last template was not taken",
      () => operator.release("final:1", dice.chance(0.8) ? this.roomBesideMatches() : undefined),
    );
    await this.comeToRest();
    await this.checkNoLeak();
  }

  async comeToRest(): Promise<void> {
    const { world, checks } = this.stage;
    const { operator, games } = this.users;
    const { releases } = checks;
    const obstacle = (): string | undefined =>
      world
        .all("Fleet")
        .map((fleet) => this.unrestOf(fleet))
        .find(Boolean);
    do {
      await this.waitOut("always-converges", obstacle, () => {
        if (releases.fleet.data.status.phase === "Paused") operator.verb("promote");
        // These wait for matches to end, as they should.
        if (releases.fleet.data.spec.strategy.recreate?.strict && releases.fleet.state !== "Stable")
          games.endMatches(FLEET);
        if (world.get("Fleet", OTHER_FLEET)?.data.meta.deletedAt) games.endMatches(OTHER_FLEET);
      });
      await world.advance(3500);
    } while (obstacle());
  }

  /** Each write of a Host sets a label. Its agent places servers by those that it keeps. */
  async checkHostLabels(): Promise<void> {
    const { world } = this.stage;
    await this.waitOut("always-converges", () => {
      for (const { name, runtime } of world.hosts.values()) {
        const [set, kept] = [world.get("Host", name)!.data.meta.labels?.note, runtime["settings"]?.addedLabels?.note];
        if (set !== kept) return `${name} was labelled ${set}, and takes servers as if it were ${kept}`;
      }
    });
  }

  /** At rest nothing else would end a free server, so one that is reserved must stay, and be Ready again. */
  async reserveAtRest(): Promise<void> {
    const { world } = this.stage;
    const name = this.users.games.reserveOne(2);
    if (!name) return;
    const whileFree = world.get("GameServer", name)!;
    for (const wanted of ["Reserved", "Ready"]) {
      await world.advance(1500);
      const state = world.get("GameServer", name)?.state ?? "gone";
      ensure(state === wanted, "match-is-safe", `${name} was reserved for 2 s, and is ${state} in place of ${wanted}`);
    }
    // Every request of the story also sets a label, so only a reservation shows that being taken conflicts by itself.
    this.users.api.delete(whileFree, { isConditional: true });
    await this.awaitAnswers();
  }

  async meetMishaps(): Promise<void> {
    const mishaps = new Mishaps(this.stage, this.users, this);
    await mishaps.lateEnd();
    await mishaps.restore();
    await mishaps.secondAgent();
    await mishaps.invalidEntry();
    await mishaps.lostHost();
  }

  async seeAHostOff(): Promise<void> {
    const { matchmakers } = this.users;
    matchmakers.ask(matchmakers.newRequest({ wanted: "ready", fleet: FLEET }));
    await this.awaitAnswers();
    await new Departures(this.stage).run();
    await this.awaitAnswers();
  }

  meetFlood(): Promise<void> {
    // The flood is judged in milliseconds, which a report from a far host would spend on its way.
    for (const { machine, process } of this.stage.world.hosts.values()) machine.distanceMs = process.distanceMs = 0;
    return withstandFlood(this.stage);
  }

  /** It costs as much as a story, so only fleets that release by Canary are followed by one. */
  async holdTrial(): Promise<void> {
    if (this.stage.checks.releases.fleet.data.spec.strategy.canary) await new Trial(this.stage, this.users, this).run();
  }

  private isDraining({ data }: RecordOf<"GameServer">): boolean {
    return this.stage.world.get("Host", data.host ?? "")?.data.spec.drain === true;
  }

  /** What keeps a fleet from being at rest. */
  private unrestOf({ name, state, data }: RecordOf<"Fleet">): string | undefined {
    const { world } = this.stage;
    const free = world.servers({ fleet: name }).filter((server) => server.state !== "Allocated");
    const matches = world.servers({ fleet: name, state: "Allocated" }).length;
    const isAutoscaled = world.get("FleetAutoscaler", name) !== undefined;
    const replicas = isAutoscaled ? Math.min(matches + BUFFER.bufferSize, BUFFER.maxReplicas) : data.spec.replicas;
    const isAtRest =
      state === "Stable" &&
      data.status.phase === "Healthy" &&
      data.spec.replicas === replicas &&
      data.status.replicas === Math.max(replicas, matches) &&
      free.length === Math.max(0, replicas - matches) &&
      free.every((each) => each.state === "Ready" && each.data.set === currentOf(data).set && !this.isDraining(each));
    if (isAtRest) return undefined;
    const wanted = `${replicas} servers${isAutoscaled ? " by its autoscaler" : ""}`;
    return `${name} is ${state} (${data.status.message}), wants ${wanted}, and has ${JSON.stringify(world.census(name))}`;
  }

  /** Deleting the fleets, once their matches are over, must leave nothing. */
  async deleteFleets(): Promise<void> {
    const { world } = this.stage;
    const { administrators, games } = this.users;
    const left = (): string =>
      [...world.all("Fleet"), ...world.all("ConfigSnapshot"), ...world.all("GameServerSet"), ...world.servers()]
        .map(({ name }) => name)
        .join();
    await this.waitOut(
      "no-leak",
      () => left() && `deleted fleets have left ${left()}`,
      () => {
        for (const { name, data } of world.all("Fleet")) {
          if (data.meta.deletedAt) games.endMatches(name);
          else administrators.deleteFleet(name);
        }
      },
    );
    await this.checkNoLeak();
  }

  /** Every match has ended by now. */
  async checkHistory(): Promise<void> {
    const { matches } = this.stage.checks;
    await this.waitOut("match-is-recorded", () => matches.missing());
    // A second record may still be on its way.
    await this.stage.world.advance(2000);
    matches.checkRequestIds();
  }

  private async checkNoLeak(): Promise<void> {
    const { world, checks } = this.stage;
    checks.servers.checkAtRest();
    // A Host's status follows its heartbeats, so it may be a few seconds behind after a failover.
    await this.waitOut("no-leak", () => {
      for (const { name, runtime } of world.hosts.values()) {
        const { capacity, free } = world.get("Host", name)!.data.status;
        const [taken, games] = [capacity.ports - free.ports, runtime.running().length];
        if (taken !== games) return `${name} has ${taken} ports taken for ${games} games`;
      }
    });
  }
}
