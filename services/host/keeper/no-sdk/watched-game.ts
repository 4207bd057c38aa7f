import type { SdkCall } from "../../../../protocol/messages/host-reports.js";
import type { GameLogs } from "../game-logs.js";
import type { GameNotes } from "../game-notes.js";
import type { GameOrigin, GameState } from "../game-store.js";
import type { PodRun } from "../pod/pod-run.js";

/** What the keeper needs of a game to make the SDK's calls for it. */
export interface WatchedGame {
  origin: GameOrigin;
  /** Changed in place. `save` and `addStep` write it to disk. */
  state: GameState;
  logs: GameLogs;
  notes: GameNotes;
  /** Aborted when the server is told to stop. */
  signal: AbortSignal;
  run(): PodRun | undefined;
  save(): void;
  addStep(call: SdkCall): void;
  unhealthy(message: string): void;
  /** Call it before a game's words are cut or quoted, since a part of a secret is no longer found. */
  withoutSecrets(text: string): string;
}
