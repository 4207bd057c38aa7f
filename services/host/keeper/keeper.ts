import type { Socket } from "node:net";
import {
  ATTACH_ANNOTATION,
  FIXED_SDK_PORTS_ANNOTATION,
  type KeeperCommand,
  type KeeperEvent,
  type KeeperSettings,
} from "../../../protocol/messages/host-keeper.js";
import { boundPorts } from "./bound-ports.js";
import { complain } from "./error-log.js";
import { Game } from "./game.js";
import { GameStore, type GameOrigin, type GameState } from "./game-store.js";
import { HostLayout } from "./layout.js";
import { speakLines } from "./json-lines.js";

type Send = (event: KeeperEvent) => void;

/** The parent of a host's games. It does what its agent says, and goes on serving the games while there is none. */
export class Keeper {
  private readonly games = new Map<string, Game>();
  private readonly layout: HostLayout;
  private agent?: { socket: Socket; send: Send };
  /** Commands take effect in order, those of a dead agent before the first of the next. */
  private commands: Promise<void> = Promise.resolve();
  private isRetired = false;
  private isQuitting = false;

  constructor(private readonly settings: KeeperSettings) {
    this.layout = new HostLayout(settings.dataDir);
  }

  /** Whether there is no reason left to run. What an agent has not heard yet is on disk for the next keeper. */
  get isDone(): boolean {
    for (const game of this.games.values()) if (!game.hasEnded) return false;
    return this.isQuitting || !this.agent || (this.isRetired && this.games.size === 0);
  }

  connect(socket: Socket): void {
    this.agent?.socket.destroy();
    const send: Send = speakLines<KeeperCommand, KeeperEvent>(socket, (command) => {
      this.commands = this.commands
        .then(() => this.obey(command, send))
        .catch((error: unknown) => complain(`obey "${command.type}"`, error));
    });
    this.agent = { socket, send };
    socket.on("close", () => {
      if (this.agent?.socket === socket) this.agent = undefined;
    });
  }

  trimLogs(): void {
    for (const game of this.games.values()) game.trimLogs();
  }

  private async obey(command: KeeperCommand, answer: Send): Promise<void> {
    switch (command.type) {
      case "hello":
        this.isRetired = !command.adoptAllBut;
        if (command.adoptAllBut) await this.adoptAllBut(command.adoptAllBut);
        return answer({ type: "servers", servers: [...this.games.values()].map((game) => game.kept()) });
      case "place":
        return this.place(command, answer);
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
      case "quit":
        this.isQuitting = true;
        for (const game of this.games.values()) game.stop(command.graceSeconds);
    }
  }

  private async place(
    { placement, view, host }: Extract<KeeperCommand, { type: "place" }>,
    answer: Send,
  ): Promise<void> {
    const { uid } = placement.server;
    if (this.games.has(uid) || this.isQuitting) return;
    const isAttached = view.annotations[ATTACH_ANNOTATION] === "true";
    const hasFixedSdkPorts = view.annotations[FIXED_SDK_PORTS_ANNOTATION] === "true";
    // An attached game may be running already, and is then the program that has its port.
    const ports = isAttached ? [] : await boundPorts(placement);
    if (ports.length > 0) return answer({ type: "portsBusy", uid, ports });
    const { id, runtime } = this.settings;
    const state: GameState = { keeper: id, view, facts: { phase: "accepted", steps: [] } };
    this.add({ placement, host, runtime, isAttached, hasFixedSdkPorts }, state).accept();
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
          .catch((error: unknown) => complain("adopt a server", error));
      }
    }
  }

  private add(origin: GameOrigin, state: GameState): Game {
    const { uid } = origin.placement.server;
    const game = new Game(origin, state, this.layout, (facts) => this.agent?.send({ type: "changed", uid, facts }));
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
