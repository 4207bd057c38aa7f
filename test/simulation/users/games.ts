import type { KeptServer } from "../../../protocol/messages/host-runtime.js";
import type { SimulatedRuntime } from "../../../services/host/agent/index.js";
import { guestsOf } from "../checks/servers.js";
import { ROOMS } from "../fleets.js";
import type { Stage } from "../stage.js";

type Game = KeptServer & { runtime: SimulatedRuntime };

/** A game acts on what its host shows it, which may be behind the record. */
export class Games {
  constructor(private readonly stage: Stage) {}

  private running(): Game[] {
    const runtimes = [...this.stage.world.hosts.values()].map(({ runtime }) => runtime);
    return runtimes.flatMap((runtime) => runtime.running().map((game) => ({ ...game, runtime })));
  }

  play(): string {
    const { dice } = this.stage;
    const games = this.running().filter(({ view }) => ["Ready", "Allocated", "Reserved"].includes(view.state));
    const matches = games.filter(({ view }) => view.state === "Allocated");
    const game = dice.pick(matches.length > 0 && dice.chance(0.6) ? matches : games);
    return game ? this.act(game, dice.weighted({ shutdown: 4, ready: 2, reserve: 3, crash: 1, fail: 0.5 })) : "no game";
  }

  /**
   * One fleet's matches that have room call Ready() a moment from now, or are found empty, so that a request sent now
   * may join one first. Returns that fleet.
   */
  finishSoon(): string | undefined {
    const { world, dice } = this.stage;
    const joinable = (): Game[] =>
      this.running().filter(({ view }) => view.state === "Allocated" && guestsOf(view).length < ROOMS);
    const fleet = dice.pick(joinable())?.placement.server.pool;
    const delay = dice.int(0, 4);
    world.clock.after(delay, () => {
      for (const game of joinable().filter(({ placement }) => placement.server.pool === fleet)) {
        // Mostly both, so that each of the two meets the join.
        if (delay < 4) this.act(game, "ready");
        this.act(game, "empty");
      }
    });
    return fleet;
  }

  /** Has one Ready game reserve its server, if there is one. Returns the server's name. */
  reserveOne(seconds: number): string | undefined {
    const game = this.stage.dice.pick(this.running().filter(({ view }) => view.state === "Ready"));
    if (game) this.reserve(game, seconds);
    return game?.placement.server.name;
  }

  /** Shuts down every game of the fleet that knows that it is held. */
  endMatches(fleet: string): void {
    for (const game of this.running())
      if (game.placement.server.pool === fleet && ["Allocated", "Reserved"].includes(game.view.state))
        this.act(game, "shutdown");
  }

  private reserve(game: Game, seconds: number): void {
    const { world, checks } = this.stage;
    const step = game.runtime.call(game.placement.server.uid, { call: "reserve", seconds })!;
    checks.servers.onRelease(game, { step, until: world.clock.now() + seconds * 1000 });
  }

  private act(game: Game, act: "shutdown" | "ready" | "empty" | "reserve" | "crash" | "fail"): string {
    const { dice, checks } = this.stage;
    const { runtime } = game;
    const { uid, name } = game.placement.server;
    if (act === "ready") {
      checks.servers.onRelease(game);
      runtime.call(uid, { call: "ready" });
    } else if (act === "empty") {
      checks.servers.allowEnd(name, guestsOf(game.view).length);
      runtime.call(uid, { call: "endEmpty", seconds: 60, wasJoined: true });
    } else if (act === "reserve") {
      this.reserve(game, dice.pick([2, 8]));
    } else {
      checks.servers.allowEnd(name);
      if (act === "shutdown") runtime.call(uid, { call: "shutdown" });
      else if (act === "crash") runtime.exit(uid, 3);
      else runtime.fail(uid);
    }
    return `${name} ${act}`;
  }
}
