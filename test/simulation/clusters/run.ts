/** A second story for each seed: two clusters that allocate from each other, while the line between them and their parts fail. */
import { matchName } from "../../../protocol/match-names.js";
import { AllocationError, type Allocated, type AllocateOptions } from "../../../services/client/index.js";
import { policy, TwoClusters, type Cluster, type ClusterName, type Fate } from "../../support/two-clusters.js";
import { fleet } from "../../support/world.js";
import { seededRandom } from "../../support/world/clock.js";
import { NO_FAULTS } from "../../support/world/network.js";
import { Dice } from "../dice.js";
import { ensure } from "../promises.js";
import { RunFailure, type Tampering } from "../run.js";

const STEPS = 36;
const SEATS = 3;
const SERVER = { counters: { seats: { capacity: SEATS } }, lists: { guests: { capacity: SEATS } } };

interface Guest {
  options: AllocateOptions & { requestId: string };
  /** The clusters that its matchmaker has asked, each with the grant that came from there. */
  asked: Map<ClusterName, Allocated | undefined>;
}

class Story {
  private readonly guests: Guest[] = [];
  /** The matches that their games have ended. */
  private readonly finished = new Set<string>();
  private readonly mends = new Set<() => void>();
  private readonly lines: Partial<Record<ClusterName, () => Fate | undefined>> = {};
  private open = 0;
  private failure: unknown;

  constructor(
    private readonly two: TwoClusters,
    private readonly dice: Dice,
  ) {
    two.fate = ({ to }) => this.lines[to]?.();
    two.clock.afterStep = () => {
      if (this.failure) throw this.failure;
    };
  }

  async play(told: string[]): Promise<void> {
    const { two, dice } = this;
    for (const { name, world } of two.both) {
      await world.until(() => world.isReady, "the cluster to start");
      const policies = two.both.map((each) => policy(each.name, dice.int(1, 2), { isLocal: each.name === name }));
      const fleets = ["arena", "annex"].map((each) => fleet(each, dice.int(1, 5), { server: SERVER }));
      for (const manifest of [...fleets, ...policies]) await world.apply(manifest);
    }
    const beganAt = two.clock.now();
    for (let step = 0; step < STEPS; step++) {
      const [name, act] = dice.row([
        [6, "allocate", () => this.ask(this.newGuest(), dice.pick(two.both))],
        [2, "retry", () => this.retry(false)],
        [1.5, "fail over", () => this.retry(true)],
        [2.5, "finish", () => this.finishMatch()],
        [3, "fault", () => this.strike(dice.pick(two.both))],
      ]);
      told.push(`${((two.clock.now() - beganAt) / 1000).toFixed(3)} ${name}: ${act()}`);
      await two.advance(dice.pick([0, 2, 50, 300, 1500]));
    }
    for (const mend of [...this.mends]) mend();
    // The latest request that is still on its way lands within this.
    await two.advance(9000);
    const isOver = (): boolean => this.open === 0 && two.isSettled;
    ensure(await two.clock.run(60_000, isOver), "always-converges", "a request or a give-back is open after a minute");
    // A grant whose answer was lost on the way to the matchmaker is still its own, and a retry finds it.
    for (const guest of this.guests)
      for (const name of guest.asked.keys()) this.ask(guest, two[name], { deadline: 1, waitSeconds: 0 });
    await two.a.world.until(isOver, "the last answers");
    await two.advance(0);
    this.checkMatches();
  }

  private newGuest(): Guest {
    const { dice } = this;
    const requestId = `guest-${this.guests.length}`;
    const joining = { gameServerState: "Allocated", counters: { seats: { minAvailable: 1 } } } as const;
    const options = {
      requestId,
      fleet: dice.pick(["arena", undefined]),
      selectors: dice.chance(0.5) ? [joining, {}] : [{}],
      counters: { seats: { action: "Increment", amount: 1 } } as const,
      lists: { guests: { addValues: [requestId] } },
      waitSeconds: dice.pick([0, 0, 0, 3]),
      multiClusterSetting: { enabled: true },
    };
    const guest = { options, asked: new Map() };
    this.guests.push(guest);
    return guest;
  }

  private ask({ options, asked }: Guest, cluster: Cluster, changes: AllocateOptions = {}): string {
    const { requestId } = options;
    const wasGranted = asked.get(cluster.name) !== undefined;
    asked.set(cluster.name, asked.get(cluster.name));
    this.open++;
    cluster.client
      .allocate({ ...options, ...changes })
      .then((answer) => {
        const first = asked.get(cluster.name);
        if (answer.state !== "Allocated") {
          ensure(
            !wasGranted,
            "retry-is-safe",
            `${requestId} had ${first?.matchName}, and its retry was told "no server"`,
          );
          return ensure(answer.reason, "says-why", `${requestId} was refused with no reason`);
        }
        const isSame = !first || JSON.stringify(first) === JSON.stringify(answer);
        ensure(isSame, "retry-is-safe", `${requestId} got ${first?.matchName}, and then ${answer.matchName}`);
        asked.set(cluster.name, answer);
      })
      .catch((error: unknown) => {
        if (!(error instanceof AllocationError && ["Busy", "Unavailable"].includes(error.code))) this.failure ??= error;
      })
      .finally(() => this.open--);
    return `${requestId} at ${cluster.name}`;
  }

  private retry(failsOver: boolean): string {
    if (this.guests.length === 0) return "nobody";
    const guest = this.dice.pick(this.guests.slice(-4));
    const [home] = guest.asked.keys();
    return this.ask(
      guest,
      this.two.both.find(({ name }) => (name === home) !== failsOver)!,
    );
  }

  /** With Ready(), its server holds a later match, which no give-back may touch. */
  private finishMatch(): string {
    const { world } = this.dice.pick(this.two.both);
    const running = [...world.hosts.values()].flatMap(({ runtime }) =>
      [...runtime.running()].map((game) => ({ runtime, game })),
    );
    const playing = running.filter(({ game }) => game.view.state === "Allocated");
    if (playing.length === 0) return "nothing";
    const { runtime, game } = this.dice.pick(playing);
    const { name, uid } = game.placement.server;
    const call = this.dice.pick(["ready", "shutdown"] as const);
    // Shutdown() also ends a match that the game has yet to hear of.
    this.finished.add(call === "shutdown" ? name : matchName(name, game.view.matchId!));
    runtime.call(uid, { call });
    return `${name} calls ${call}`;
  }

  private forAWhile(longestMs: number, mend: () => void): void {
    const once = (): void => void (this.mends.delete(once) && mend());
    this.mends.add(once);
    this.two.clock.after(this.dice.int(longestMs / 4, longestMs), once);
  }

  private strike(cluster: Cluster): string {
    const { dice } = this;
    const { world, name } = cluster;
    const spoilLine = (fate: () => Fate | undefined) => (): void => {
      this.lines[name] = fate;
      this.forAWhile(8000, () => delete this.lines[name]);
    };
    const supervisor = `supervisor-${dice.int(0, 1)}`;
    const gateway = dice.pick([...cluster.gateways.keys()]);
    const [what, strike] = dice.row([
      [3, "answers are lost", spoilLine(() => ({ losesAnswer: true }))],
      [1, "calls are lost", spoilLine(() => ({ isLost: true }))],
      [3, "some calls come late", spoilLine(() => (dice.chance(0.6) ? { afterMs: dice.int(3000, 8000) } : undefined))],
      [
        2,
        "it is frozen",
        () => {
          const { processes } = cluster;
          for (const process of processes) process.freeze();
          this.forAWhile(12_000, () => processes.forEach((process) => process.wake()));
        },
      ],
      [
        2,
        `kill ${supervisor}`,
        () => {
          world.killSupervisor(supervisor);
          this.forAWhile(2000, () => world.startSupervisor(supervisor));
        },
      ],
      [1, `kill ${gateway}`, () => cluster.startGateway(gateway)],
      [
        2,
        "a bad network",
        () => {
          world.network.faults = { drop: dice.pick([0, 0.1]), repeat: 0.2, late: 0.2, lateMs: dice.pick([300, 3000]) };
          this.forAWhile(8000, () => (world.network.faults = NO_FAULTS));
        },
      ],
    ]);
    strike();
    return `${name}: ${what}`;
  }

  private checkMatches(): void {
    const received = new Map(
      this.guests.map(({ options, asked }) => [options.requestId, [...asked.values()].flatMap((grant) => grant ?? [])]),
    );
    const seated = new Map<string, string[]>();
    for (const { name, data } of this.two.both.flatMap(({ world }) => world.servers({ state: "Allocated" }))) {
      const match = matchName(name, data.match!.id);
      const { counters, lists } = data;
      // A server that is used again still lists the guests of its earlier matches.
      const guests = lists!["guests"]!.values.filter((guest) => data.match!.requestIds?.includes(guest));
      seated.set(match, guests);
      if (data.lastMatchId !== undefined) continue;
      ensure(guests.length > 0, "retry-is-safe", `${match} runs, though all that it was taken for was given back`);
      ensure(
        counters!["seats"]!.count === guests.length,
        "one-owner",
        `${match} counts ${counters!["seats"]!.count} seats for ${guests.join()}`,
      );
    }
    for (const [guest, grants] of received) {
      for (const grant of grants) {
        const isSeated =
          seated.get(grant.matchName)?.includes(guest) || !grant.lists!["guests"]!.values.includes(guest);
        const isOver = this.finished.has(grant.matchName) || this.finished.has(grant.gameServerName);
        ensure(isSeated || isOver, "match-is-safe", `${guest} received ${grant.matchName}, and has lost it`);
      }
    }
    for (const [match, guests] of seated) {
      for (const guest of guests) {
        const grants = received.get(guest)!.map((grant) => grant.matchName);
        const wasListedBefore = grants.some(
          (each) => this.finished.has(each) && each.startsWith(match.slice(0, match.lastIndexOf("-"))),
        );
        const seen = `${guest} received [${grants.join()}], and was also granted ${match}`;
        ensure(grants.includes(match) || wasListedBefore, "retry-is-safe", seen);
      }
    }
  }
}

/** Rejects with a `RunFailure` if a promise is broken. */
export async function simulateClusters(seed: number, { wrapPorts }: Tampering = {}): Promise<void> {
  const dice = new Dice(seededRandom(seed ^ 0xc105));
  const two = new TwoClusters(() => ({
    seed,
    shards: dice.int(1, 2),
    supervisors: 2,
    gateways: dice.int(1, 2),
    wrapPorts,
  }));
  const told: string[] = [];
  try {
    await new Story(two, dice).play(told);
  } catch (error) {
    throw new RunFailure(seed, told, error);
  }
}
