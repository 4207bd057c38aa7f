import { matchName } from "../../protocol/match-names.js";
import type { KeptServer } from "../../protocol/messages/host-runtime.js";
import type { ServerView } from "../../protocol/messages/index.js";
import { SimulatedRuntime, type Behaviour } from "../../services/host/agent/index.js";
import type { GameCall } from "../../services/host/agent/simulated/simulated-runtime.js";
import { DEFAULT_SETTINGS } from "../../services/supervisor/index.js";
import { World, type WorldOptions } from "../support/world.js";
import { seededRandom } from "../support/world/clock.js";
import { Callers } from "./callers.js";
import { startChecks, type Checks } from "./checks/index.js";
import { Dice } from "./dice.js";
import { BUILDS, FLEET, LOST_MS, OCEAN_MS, QUEUED_MAX } from "./fleets.js";
import { ProbedGame } from "./users/probed-games.js";

/** So that some stories drop records, which must then show as gaps. */
const SMALL_BACKLOG = { ...DEFAULT_SETTINGS.historyBacklog, matches: { records: 1, bytes: Infinity } };

/** What every part of one run works with. */
export interface Stage {
  world: World;
  dice: Dice;
  callers: Callers;
  checks: Checks;
  /** By image: how a game that starts from now on behaves. */
  builds: Record<string, Behaviour>;
  /** By uid: the running games that have `onAllocate`. */
  probedGames: Map<string, ProbedGame>;
}

/** Draws a cluster, and has the checks see all that its games see. */
export function setStage(seed: number, options: WorldOptions): Stage {
  const dice = new Dice(seededRandom(seed ^ 0x5eed));

  const builds = { ...BUILDS };
  const probedGames: Stage["probedGames"] = new Map();

  function observe(runtime: SimulatedRuntime, event: "started" | "exited", game: KeptServer): void {
    const { uid } = game.placement.server;
    if (event === "exited") {
      probedGames.get(uid)?.stop();
      probedGames.delete(uid);
      return checks.servers.onProcessEnded(game);
    }
    checks.servers.onProcessStarted(game);
    if (game.placement.spec.onAllocate) probedGames.set(uid, new ProbedGame(stage, runtime, game));
    if (game.placement.server.pool === FLEET) checks.releases.onProcessStarted(game);
  }

  class WatchedRuntime extends SimulatedRuntime {
    override show(uid: string, view: ServerView): void {
      const game = this.find(uid);
      if (game) checks.servers.see(game.placement.server.name, view, "its game's SDK");
      super.show(uid, view);
      probedGames.get(uid)?.viewChanged();
    }

    override call(uid: string, call: GameCall): number | undefined {
      const { placement, view } = this.find(uid)!;
      const { name } = placement.server;
      // Shutdown() also ends a match that the game has yet to hear of.
      if (call.call === "shutdown") checks.matches.allow(name, "Finished");
      else if (view.matchId) checks.matches.allow(matchName(name, view.matchId), "Finished");
      return super.call(uid, call);
    }

    override exit(uid: string, code: number): void {
      checks.matches.allow(this.find(uid)!.placement.server.name, "Crashed");
      super.exit(uid, code);
    }

    override fail(uid: string): void {
      checks.matches.allow(this.find(uid)!.placement.server.name, "Unhealthy");
      super.fail(uid);
    }

    override reboot(): void {
      for (const { placement } of this.running()) checks.matches.allow(placement.server.name, "HostLost");
      super.reboot();
    }
  }

  const world = new World({
    seed,
    shards: dice.int(1, 4),
    supervisors: dice.int(1, 3),
    hosts: Array.from({ length: dice.int(1, 3) }, () => ({ portRanges: { default: [7000, 7060] } })),
    newRuntime(clock) {
      const runtime: SimulatedRuntime = new WatchedRuntime(clock, {
        behaviours: builds,
        observe: (event, game) => observe(runtime, event, game),
      });
      return runtime;
    },
    http: ({ url }) => {
      const revision = Number(url.split("/").at(-1));
      checks.releases.gates.measured.add(revision);
      return { status: 200, body: JSON.stringify({ ok: checks.releases.images.get(revision) !== "unsound:1" }) };
    },
    ...options,
    settings: {
      purgeAfterMs: 5000,
      queuedMax: QUEUED_MAX,
      silence: { silentMs: 5000, absentMs: 30_000, lostMs: LOST_MS },
      ...(seed % 5 === 0 && { historyBacklog: SMALL_BACKLOG }),
      ...options.settings,
    },
  });
  if (seed % 7 === 6) {
    const { machine, process } = world.hosts.get("host-0")!;
    machine.distanceMs = process.distanceMs = OCEAN_MS;
  }
  const checks = startChecks(world);
  const callers = new Callers(world, dice.int(1, 2));
  world.clock.afterStep = () => {
    if (callers.failure) throw callers.failure;
  };
  const stage = { world, dice, callers, checks, builds, probedGames };
  return stage;
}
