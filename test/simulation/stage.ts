import type { KeptServer } from "../../protocol/messages/host-runtime.js";
import type { ServerView } from "../../protocol/messages/index.js";
import { SimulatedRuntime } from "../../services/host/agent/index.js";
import { World, type WorldOptions } from "../support/world.js";
import { seededRandom } from "../support/world/clock.js";
import { Callers } from "./callers.js";
import { startChecks, type Checks } from "./checks/index.js";
import { Dice } from "./dice.js";
import { BUILDS, FLEET, QUEUED_MAX } from "./fleets.js";

/** What every part of one run works with. */
export interface Stage {
  world: World;
  dice: Dice;
  callers: Callers;
  checks: Checks;
}

/** Draws a cluster, and has the checks see all that its games see. */
export function setStage(seed: number, options: WorldOptions): Stage {
  const dice = new Dice(seededRandom(seed ^ 0x5eed));

  function observe(event: "started" | "exited", game: KeptServer): void {
    if (event === "exited") return checks.servers.onProcessEnded(game);
    checks.servers.onProcessStarted(game);
    if (game.placement.server.pool === FLEET) checks.releases.onProcessStarted(game);
  }

  class WatchedRuntime extends SimulatedRuntime {
    override show(uid: string, view: ServerView): void {
      const game = this.find(uid);
      if (game) checks.servers.see(game.placement.server.name, view, "its game's SDK");
      super.show(uid, view);
    }
  }

  const world = new World({
    seed,
    shards: dice.int(1, 4),
    supervisors: dice.int(1, 3),
    hosts: Array.from({ length: dice.int(1, 3) }, () => ({ portRanges: { default: [7000, 7060] } })),
    newRuntime: (clock) => new WatchedRuntime(clock, { behaviours: BUILDS, observe }),
    http: ({ url }) => {
      const revision = Number(url.split("/").at(-1));
      checks.releases.gates.measured.add(revision);
      return { status: 200, body: JSON.stringify({ ok: checks.releases.images.get(revision) !== "unsound:1" }) };
    },
    ...options,
    settings: { purgeAfterMs: 5000, queuedMax: QUEUED_MAX, ...options.settings },
  });
  const checks = startChecks(world);
  const callers = new Callers(world, dice.int(1, 2));
  world.clock.afterStep = () => {
    if (callers.failure) throw callers.failure;
  };
  return { world, dice, callers, checks };
}
