import type { Socket } from "node:net";
import { messageOf } from "../../../protocol/errors.js";
import {
  ATTACH_ANNOTATION,
  FIXED_SDK_PORTS_ANNOTATION,
  type HostProfile,
  type KeeperCommand,
  type KeeperEvent,
  type KeeperSettings,
} from "../../../protocol/messages/host-keeper.js";
import type { ServerView } from "../../../protocol/messages/host-link.js";
import type { Placement } from "../../../protocol/messages/host-runtime.js";
import { boundPorts } from "./bound-ports.js";
import { ServerCgroups } from "./cgroups/server-cgroups.js";
import { DescriptorBudget } from "./descriptors.js";
import { attempt, logError } from "./error-log.js";
import { Channels } from "./files/channels.js";
import { Game } from "./game.js";
import { GameStore, type GameOrigin, type GameState } from "./game-store.js";
import { HostLayout } from "./layout.js";
import { jsonLines } from "./json-lines.js";
import { findPod } from "./process/server-processes.js";

type Send = (event: KeeperEvent) => void;

/** The parent of a host's games. It does what its agent says, and goes on serving the games while there is none. */
export class Keeper {
  private readonly games = new Map<string, Game>();
  private readonly descriptors = new DescriptorBudget();
  private readonly channels = new Channels();
  private readonly layout: HostLayout;
  private agent?: { socket: Socket; send: Send };
  /** Commands take effect in order, those of a dead agent before the first of the next. */
  private commands: Promise<void> = Promise.resolve();
  private isRetired = false;
  private isQuitting = false;

  /** `exit` is called once the keeper has no reason left to run. */
  constructor(
    private readonly settings: KeeperSettings,
    private readonly exit: () => void,
  ) {
    this.layout = new HostLayout(settings.dataDir);
  }

  /** What an agent has not heard yet is on disk for the next keeper. */
  private exitIfDone(): void {
    for (const game of this.games.values()) if (!game.hasEnded) return;
    if (this.isQuitting || !this.agent || (this.isRetired && this.games.size === 0)) this.exit();
  }

  connect(socket: Socket): void {
    this.agent?.socket.destroy();
    const send: Send = jsonLines<KeeperCommand, KeeperEvent>(socket, (command) => {
      this.enqueue(`execute "${command.type}"`, () => this.execute(command, send));
    });
    this.agent = { socket, send };
    socket.on("close", () => {
      if (this.agent?.socket === socket) this.agent = undefined;
      this.enqueue("close a connection");
    });
  }

  rewriteFiles(): void {
    for (const game of this.games.values()) attempt("write a server's files again", () => game.writeFiles());
  }

  /** The keeper exits only between two tasks of this queue, never in the middle of one. */
  private enqueue(doing: string, task?: () => Promise<void>): void {
    const queued = this.commands.then(task).catch((error: unknown) => logError(doing, error));
    this.commands = queued;
    void queued.then(() => this.commands === queued && this.exitIfDone());
  }

  private async execute(command: KeeperCommand, answer: Send): Promise<void> {
    switch (command.type) {
      case "hello":
        this.isRetired = !command.adoptAllBut;
        ServerCgroups.restoreAllLimits();
        if (command.adoptAllBut) await this.adoptAllBut(command.adoptAllBut);
        return answer({ type: "servers", servers: [...this.games.values()].map((game) => game.kept()) });
      case "ping":
        return answer({ type: "pong" });
      case "place":
        return this.place(command, answer);
      case "recover":
        return this.recover(command);
      case "start":
        return this.games.get(command.uid)?.start(command.supplies);
      case "fail":
        return this.games.get(command.uid)?.fail(command.fault);
      case "show":
        return this.games.get(command.uid)?.show(command.view);
      case "stop":
        return this.games.get(command.uid)?.stop(command.graceSeconds);
      case "forget":
        return this.forget(command.uid);
      case "channel": {
        const game = this.games.get(command.request.uid);
        // Not awaited: no other command may wait for a reader.
        return void this.channels
          .serve(command.request, game?.hasEnded ? undefined : game?.run)
          .then((reply) => answer({ type: "channel", id: command.id, reply }));
      }
      case "quit":
        this.isQuitting = true;
        for (const game of this.games.values()) game.quit(command.graceSeconds);
    }
  }

  private async place(
    { placement, view, host }: Extract<KeeperCommand, { type: "place" }>,
    answer: Send,
  ): Promise<void> {
    const { uid } = placement.server;
    if (this.games.has(uid) || this.isQuitting) return;
    const refusal = this.descriptors.refuseServer();
    if (refusal) return answer({ type: "refused", uid, fault: refusal });
    const origin = this.originOf(placement, view, host);
    // An attached game may be running already, and is then the program that has its port.
    const ports = origin.isAttached ? [] : await boundPorts(placement);
    if (ports.length > 0) return answer({ type: "portsBusy", uid, ports });
    const state: GameState = { keeper: this.settings.id, view, facts: { phase: "accepted", steps: [] } };
    try {
      this.add(origin, state).accept();
    } catch (error) {
      this.games.delete(uid);
      answer({ type: "refused", uid, fault: { code: "NotEnoughDisk", message: `the host ${messageOf(error)}` } });
    }
  }

  private originOf(placement: Placement, { annotations }: ServerView, host: HostProfile): GameOrigin {
    const isAttached = annotations[ATTACH_ANNOTATION] === "true";
    const hasFixedSdkPorts = annotations[FIXED_SDK_PORTS_ANNOTATION] === "true";
    return { placement, host, runtime: this.settings.runtime, isAttached, hasFixedSdkPorts };
  }

  private async recover({ placement, view, host, steps }: Extract<KeeperCommand, { type: "recover" }>): Promise<void> {
    if (this.games.has(placement.server.uid)) return;
    const pod = findPod(this.layout, placement, host.cgroups);
    const fault = pod
      ? undefined
      : { code: "ProcessMissing", message: "its keeper died, and its files and processes are gone" };
    const state: GameState = {
      keeper: this.settings.id,
      view,
      facts: { phase: "running", steps, fault },
      isStarted: true,
      pod,
    };
    const game = this.add({ ...this.originOf(placement, view, host), runtime: "process", isAttached: false }, state);
    attempt("write a server's files again", () => game.writeFiles());
    await game.adopt();
  }

  private async adoptAllBut(liveKeepers: string[]): Promise<void> {
    const { id } = this.settings;
    for (const store of GameStore.all(this.layout)) {
      const [origin, state] = [store.read("origin"), store.read("state")];
      if (!origin || !state) {
        // A live keeper may be between its two first writes.
        if (liveKeepers.length === 0) store.remove();
      } else if (!this.games.has(origin.placement.server.uid) && !liveKeepers.includes(state.keeper)) {
        await this.add(origin, { ...state, keeper: id })
          .adopt()
          .catch((error: unknown) => logError("adopt a server", error));
      }
    }
  }

  private add(origin: GameOrigin, state: GameState): Game {
    const { uid } = origin.placement.server;
    const game = new Game(origin, state, this.layout, this.descriptors, (facts) => {
      this.agent?.send({ type: "changed", uid, facts });
      if (facts.phase === "ended") this.enqueue("end a server");
    });
    this.games.set(uid, game);
    return game;
  }

  private forget(uid: string): void {
    const game = this.games.get(uid);
    if (!game?.hasEnded) return;
    game.forget();
    this.games.delete(uid);
  }
}
