import { merged } from "../../../../protocol/merged.js";
import type { ServerView } from "../../../../protocol/messages/host-link.js";
import type { SdkCall } from "../../../../protocol/messages/host-reports.js";
import {
  stepsAfter,
  type Fault,
  type KeptServer,
  type Placement,
  type ServerFacts,
} from "../../../../protocol/messages/host-runtime.js";
import { DEFAULT_GRACE_SECONDS, getOwn } from "../../../../protocol/resources/index.js";
import type { Cancel, Clock } from "../../../lib/bus/index.js";
import type { HostSettings, Runtime, RuntimeListener } from "../core/runtime.js";

/** How a simulated game differs from the default, which starts, is Ready and exits at once. */
export interface Behaviour {
  /** Time before the process exists, as for a download. */
  startMs?: number;
  /** Time from then to its call of Ready. Infinity is never. */
  readyMs?: number;
  /** Time from then to a crash. */
  crashMs?: number;
  /** Time from a stop to its exit. The grace period cuts it short. */
  exitMs?: number;
  cannotStart?: boolean;
}

export interface SimulatedOptions {
  /** By the image of the game's container, or decided for each server. */
  behaviours?: Record<string, Behaviour> | ((placement: Placement) => Behaviour | undefined);
  /** Told when a simulated process begins or ends. */
  observe?: (event: "started" | "exited", game: KeptServer) => void;
}

/** An SDK call as a game makes it: the runtime adds the count of allocations. */
export type GameCall =
  | Exclude<SdkCall, { allocations: number }>
  | { call: "ready" }
  | { call: "reserve"; seconds: number }
  | { call: "endEmpty"; seconds: number; wasJoined: boolean };

const STOPPED_PINGING: Fault = { code: "HealthCheckFailed", message: "the game stopped calling Health" };

interface Game extends KeptServer {
  behaviour?: Behaviour;
  timers?: Cancel[];
  isStopping?: boolean;
}

/** Starts no process. It stands for a host's keeper and games, so it lives on when its agent is replaced. */
export class SimulatedRuntime implements Runtime {
  readonly name = "simulated";
  protected readonly games = new Map<string, Game>();
  private listener?: RuntimeListener;
  protected settings?: HostSettings;

  constructor(
    protected readonly clock: Clock,
    private readonly options: SimulatedOptions = {},
  ) {}

  attach(listener: RuntimeListener): ReturnType<Runtime["attach"]> {
    this.listener = listener;
    return { servers: this.games.values(), settings: this.settings };
  }

  keepSettings(settings: HostSettings): void {
    this.settings = settings;
  }

  place(placement: Placement, view: ServerView): void {
    const game: Game = { placement, view, facts: { phase: "accepted", steps: [] } };
    this.games.set(placement.server.uid, game);
    this.change(game, {});
  }

  start(uid: string): void {
    const game = this.games.get(uid);
    if (game?.facts.phase !== "accepted" || game.behaviour) return;
    const { startMs = 0, readyMs = 0, crashMs = Infinity, cannotStart } = (game.behaviour = this.behaviourOf(game));
    this.later(game, startMs, () => {
      if (cannotStart) return this.end(game, { fault: { code: "StartFailed", message: "the game cannot start" } });
      this.options.observe?.("started", game);
      this.change(game, { phase: "running" });
      this.later(game, crashMs, () => this.exit(uid, 1));
      this.later(game, readyMs, () => this.call(uid, { call: "ready" }));
    });
  }

  show(uid: string, view: ServerView): void {
    const game = this.games.get(uid);
    if (!game) return;
    game.view = view;
    if (game.facts.steps.length > 0) game.facts = { ...game.facts, steps: stepsAfter(game.facts.steps, view) };
  }

  stop(uid: string, graceSeconds?: number): void {
    const game = this.games.get(uid);
    if (!game) return;
    game.isStopping = true;
    const grace = graceSeconds ?? game.placement.spec.template.spec.terminationGracePeriodSeconds;
    const exitMs = game.facts.phase === "running" ? (game.behaviour?.exitMs ?? 0) : 0;
    this.later(game, Math.min(exitMs, (grace ?? DEFAULT_GRACE_SECONDS) * 1000), () => this.end(game, {}));
  }

  forget(uid: string): void {
    this.games.delete(uid);
  }

  /** Every server that has a simulated process now. */
  running(): KeptServer[] {
    return [...this.games.values()].filter(({ facts }) => facts.phase === "running");
  }

  /** The server as its game would see it. */
  find(uid: string): KeptServer | undefined {
    return this.games.get(uid);
  }

  /** Makes a running game call the SDK. Returns the step's number. */
  call(uid: string, call: GameCall): number | undefined {
    const game = this.games.get(uid);
    if (game?.facts.phase !== "running") return undefined;
    const { steps } = game.facts;
    const { allocations, lastStep } = game.view;
    const sdk =
      call.call === "ready" || call.call === "reserve" || call.call === "annotation" || call.call === "endEmpty"
        ? { allocations, ...call }
        : call;
    const number = (steps.at(-1)?.number ?? lastStep) + 1;
    this.change(game, { steps: [...steps, { number, sdk }] });
    return number;
  }

  /** Makes a running game exit by itself. Any code but 0 is a crash. */
  exit(uid: string, code: number): void {
    const game = this.games.get(uid);
    if (game?.facts.phase !== "running") return;
    const crashed = code !== 0 && !game.isStopping;
    const fault = crashed ? { code: "Crashed", message: `the game exited with code ${code}` } : undefined;
    this.end(game, { exit: { code }, fault: game.facts.fault ?? fault });
  }

  /** Reports a fault of a server that has not ended. With `exit`, its game has gone and the rest of it is still there. */
  fail(uid: string, fault: Fault = STOPPED_PINGING, exit?: ServerFacts["exit"]): void {
    const game = this.games.get(uid);
    if (game?.facts.phase === "running") this.change(game, { fault, exit });
  }

  /** Ends and forgets every game without reporting it. The agent must be replaced too. */
  reboot(): void {
    this.listener = undefined;
    for (const game of this.games.values()) this.end(game, {});
    this.games.clear();
  }

  protected change(game: Game, change: Partial<ServerFacts>): void {
    game.facts = merged(game.facts, change);
    this.listener?.changed(game.placement.server.uid, game.facts);
  }

  private end(game: Game, outcome: Partial<ServerFacts>): void {
    if (game.facts.phase === "ended") return;
    for (const cancel of game.timers ?? []) cancel();
    if (game.facts.phase === "running") this.options.observe?.("exited", game);
    this.change(game, merged(outcome, { phase: "ended" } as const));
  }

  private later(game: Game, milliseconds: number, run: () => void): void {
    if (milliseconds === Infinity || game.facts.phase === "ended") return;
    if (milliseconds === 0) return run();
    (game.timers ??= []).push(this.clock.after(milliseconds, run));
  }

  private behaviourOf({ placement }: Game): Behaviour {
    const { behaviours = {} } = this.options;
    if (typeof behaviours === "function") return behaviours(placement) ?? {};
    const { container, template } = placement.spec;
    return getOwn(behaviours, template.spec.containers.find(({ name }) => name === container)?.image ?? "") ?? {};
  }
}
