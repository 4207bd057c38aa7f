/** Games with `onAllocate` and a query. The keeper's own hook and count of players follow them, on the virtual clock. */
import type { KeptServer } from "../../../protocol/messages/host-runtime.js";
import type { SimulatedRuntime } from "../../../services/host/agent/index.js";
import type { Command, Exit } from "../../../services/host/keeper/launcher.js";
import { AllocationHook } from "../../../services/host/keeper/no-sdk/allocation-hook.js";
import { PlayerWatch } from "../../../services/host/keeper/no-sdk/player-watch.js";
import type { WatchedGame } from "../../../services/host/keeper/no-sdk/watched-game.js";
import { guestsOf } from "../checks/servers.js";
import { NO_SDK } from "../fleets.js";
import type { Stage } from "../stage.js";

/** The last is past the command's timeout. */
const COMMAND_MS = [0, 30, 400, 1500, 2500, 60_000];
const ignore = (): void => {};

export class ProbedGame {
  private readonly stopping = new AbortController();
  private readonly hook: AllocationHook;
  private readonly watch: PlayerWatch;
  private players = 0;
  /** Runs once, just before the keeper says that the match is empty. */
  onEmpty?: () => void;

  constructor(
    private readonly stage: Stage,
    private readonly runtime: SimulatedRuntime,
    private readonly game: KeptServer,
  ) {
    const { clock } = stage.world;
    const watched = this.asWatched();
    this.hook = new AllocationHook(watched, NO_SDK.onAllocate, clock);
    this.watch = new PlayerWatch(watched, NO_SDK.probe.endWhenEmptySeconds, () => this.hook.isBusy, clock);
    this.hook.start();
    this.queryLater();
  }

  viewChanged(): void {
    this.hook.viewChanged();
  }

  stop(): void {
    this.stopping.abort();
  }

  /** A player who stays for that long. */
  admit(milliseconds: number): void {
    this.players++;
    this.stage.world.clock.after(milliseconds, () => this.players--);
  }

  private queryLater(): void {
    this.stage.world.clock.after(NO_SDK.health.periodSeconds * 1000, () => {
      if (this.stopping.signal.aborted) return;
      this.watch.answered({ count: this.players, capacity: 8 });
      this.queryLater();
    });
  }

  private command({ id, input, signal }: Command): Promise<Exit> {
    const { world, dice, checks } = this.stage;
    // Each allocation adds one guest, and the id ends with the allocation's number.
    const guest = guestsOf(JSON.parse(String(input)).status)[Number(id.split("-").at(-1)) - 1];
    const ended = checks.noSdk.onCommand(this.game.placement.server.name, guest);
    return new Promise((resolve) => {
      const finish = (exit: Exit): void => {
        cancel();
        signal.removeEventListener("abort", kill);
        ended(exit.code === 0);
        resolve(exit);
      };
      const kill = (): void => finish({ signal: "SIGKILL" });
      const code = dice.chance(0.3) ? 1 : 0;
      const cancel = world.clock.after(dice.pick(COMMAND_MS), () => finish({ code }));
      signal.addEventListener("abort", kill);
    });
  }

  private asWatched(): WatchedGame {
    const { game, runtime, stage } = this;
    const { uid, name } = game.placement.server;
    const parts = {
      origin: { placement: game.placement, host: {} },
      state: {
        get view() {
          return game.view;
        },
        get facts() {
          return game.facts;
        },
      },
      logs: { append: ignore },
      notes: { replace: ignore },
      run: () => ({ command: (_container: undefined, command: Command) => this.command(command) }),
    };
    return {
      ...(parts as unknown as Pick<WatchedGame, keyof typeof parts>),
      signal: this.stopping.signal,
      save: ignore,
      unhealthy: ignore,
      withoutSecrets: (text) => text,
      addStep: (call) => {
        if (call.call === "endEmpty") {
          // Whether the match was empty for long enough is for `empty-is-empty` to judge.
          stage.checks.servers.allowEnd(name);
          this.onEmpty?.();
          this.onEmpty = undefined;
        }
        runtime.call(uid, call);
      },
    };
  }
}
