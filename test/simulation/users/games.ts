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
   * One fleet's matches that have room call Ready() a moment from now, so that a request sent now may join one first.
   * Returns that fleet.
   */
  finishSoon(): string | undefined {
    const { world, dice } = this.stage;
    const joinable = (): Game[] =>
      this.running().filter(({ view }) => view.state === "Allocated" && guestsOf(view).length < ROOMS);
    const fleet = dice.pick(joinable())?.placement.server.pool;
    world.clock.after(dice.int(0, 4), () => {
      for (const game of joinable()) if (game.placement.server.pool === fleet) this.act(game, "ready");
    });
    return fleet;
  }

  /** Shuts down every game of the fleet that knows that it is held. */
  endMatches(fleet: string): void {
    for (const game of this.running())
      if (game.placement.server.pool === fleet && ["Allocated", "Reserved"].includes(game.view.state))
        this.act(game, "shutdown");
  }

  private act(game: Game, act: "shutdown" | "ready" | "reserve" | "crash" | "fail"): string {
    const { world, dice, checks } = this.stage;
    const { runtime } = game;
    const { uid, name } = game.placement.server;
    if (act === "ready") {
      checks.servers.onRelease(game);
      runtime.call(uid, { call: "ready" });
    } else if (act === "reserve") {
      const seconds = dice.pick([2, 8]);
      const step = runtime.call(uid, { call: "reserve", seconds })!;
      checks.servers.onRelease(game, { step, until: world.clock.now() + seconds * 1000 });
    } else {
      checks.servers.allowEnd(name);
      if (act === "shutdown") runtime.call(uid, { call: "shutdown" });
      else if (act === "crash") runtime.exit(uid, 3);
      else runtime.fail(uid);
    }
    return `${name} ${act}`;
  }
}
