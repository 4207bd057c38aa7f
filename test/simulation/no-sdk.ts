/** A story of its own: a fleet has `onAllocate` and ends its empty matches, while things fail and a backup is restored. */
import { LOADED_ANNOTATION } from "../../protocol/resources/index.js";
import { fleet } from "../support/world.js";
import { guestsOf } from "./checks/servers.js";
import { Faults } from "./faults.js";
import { NO_SDK, SERVER } from "./fleets.js";
import { backUp } from "./mishaps.js";
import { ensure } from "./promises.js";
import type { Stage } from "./stage.js";
import type { Users } from "./users/index.js";
import type { Request } from "./users/matchmakers.js";

const PLAIN = "plain";
const REPLICAS = 3;
const ROUNDS = 40;
/** Outlasts the commands of three allocations. */
const QUIET_MS = 12_000;
const HELD_UP_MS = 700;
const FOR_GOOD_MS = 3_600_000;

export class NoSdk {
  private requests: Request[] = [];

  constructor(
    private readonly stage: Stage,
    private readonly users: Users,
    private readonly ending: { awaitAnswers(): Promise<void> },
  ) {}

  async run(story: string[]): Promise<void> {
    const { world, dice } = this.stage;
    await world.apply(fleet(PLAIN, REPLICAS, { server: { ...SERVER, ...NO_SDK } }));
    const faults = new Faults(this.stage);
    const faultiness = dice.pick([0.5, 2]);
    for (let round = 0; round < ROUNDS; round++) {
      this.meetEmptyEnds();
      const [name, act] = dice.row<string | void>([
        [6, "allocate", () => this.allocate(dice.pick([0, 1, 5]))],
        [2, "retry", () => this.retry()],
        [1, "player", () => this.admitPlayer()],
        [1, "game", () => this.users.games.play()],
        [1.5, "own match", () => this.beginOwnMatch()],
        [faultiness, "fault", () => faults.strike()],
      ]);
      story.push(`${new Date(world.clock.now()).toISOString()} ${name}: ${act() ?? ""}`);
      await world.advance(dice.pick([0, 20, 300, 900, 2000]));
    }
    faults.heal();
    await this.ending.awaitAnswers();
    await this.awaitEmptyEnds();
    story.push("ending: a restore");
    await this.outlastRestore();
  }

  /** No player stays, so every match must end by itself. */
  private async awaitEmptyEnds(): Promise<void> {
    const { world } = this.stage;
    const census = (): string => JSON.stringify(world.census(PLAIN));
    for (let seconds = 0; census() !== JSON.stringify({ Ready: REPLICAS }); seconds++) {
      ensure(seconds < 150, "always-converges", `after 150 s with no player, the servers are ${census()}`);
      await world.advance(1000);
    }
    await this.ending.awaitAnswers();
  }

  private allocate(waitLoadedSeconds?: number, server?: string): string {
    const { matchmakers } = this.users;
    const wanted = server ? "anyMatch" : this.stage.dice.weighted({ ready: 1, anyMatch: 2 });
    const request = matchmakers.newRequest({ wanted, fleet: PLAIN, server, waitLoadedSeconds });
    this.requests.push(request);
    return matchmakers.ask(request);
  }

  private retry(): void {
    const request = this.stage.dice.pick(this.requests.slice(-4));
    if (request) this.users.matchmakers.ask(request);
  }

  /** A keeper's word that a match is empty is held up, and a request joins that match first. */
  private meetEmptyEnds(): void {
    const { world, probedGames } = this.stage;
    for (const { name, data } of world.servers({ fleet: PLAIN, state: "Allocated" })) {
      const game = probedGames.get(data.meta.uid);
      if (!game) continue;
      game.onEmpty = () => {
        const { process } = world.hosts.get(data.host!)!;
        process.isCutOff = true;
        world.clock.after(HELD_UP_MS, () => (process.isCutOff = false));
        this.allocate(5, name);
      };
    }
  }

  private admitPlayer(): void {
    const { dice, probedGames } = this.stage;
    dice.pick([...probedGames.values()])?.admit(dice.int(500, 4000));
  }

  /** A game may have the SDK as well. This one frees its server, takes it itself, and says that it has loaded. */
  private beginOwnMatch(): void {
    const { world, dice, checks } = this.stage;
    const { runtime } = dice.pick([...world.hosts.values()]);
    const game = dice.pick(runtime.running().filter(({ view }) => view.state === "Allocated"));
    if (!game) return;
    const { uid, name } = game.placement.server;
    checks.servers.onRelease(game);
    checks.matches.allow(name, "Finished");
    runtime.call(uid, { call: "ready" });
    runtime.call(uid, { call: "allocate" });
    runtime.call(uid, { call: "annotation", key: LOADED_ANNOTATION, value: "own" });
  }

  /** Commands run as a backup is taken, and end before it is restored. Every answer must then be exact. */
  private async outlastRestore(): Promise<void> {
    const { world, checks, probedGames } = this.stage;
    const allocateSome = async (): Promise<void> => {
      for (let left = 3; left > 0; left--) this.allocate();
      await this.ending.awaitAnswers();
    };
    for (const game of probedGames.values()) game.admit(FOR_GOOD_MS);
    this.requests = [];
    await allocateSome();
    const restore = backUp(this.stage);
    await world.advance(QUIET_MS);
    await restore();
    await this.ending.awaitAnswers();
    await allocateSome();
    await world.advance(QUIET_MS);
    const playing = world.servers({ fleet: PLAIN, state: "Allocated" }).flatMap(({ data }) => guestsOf(data));
    for (const request of this.requests.filter(({ guest }) => playing.includes(guest))) {
      const check = ({ loaded }: { loaded?: boolean }): void => checks.noSdk.onAnswerAtRest(request.guest, loaded);
      this.users.matchmakers.ask({ ...request, waitLoadedSeconds: 1 }, check);
    }
    await this.ending.awaitAnswers();
  }
}
