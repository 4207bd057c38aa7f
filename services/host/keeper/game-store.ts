import { readdirSync, rmSync } from "node:fs";
import path from "node:path";
import type { HostProfile, StartInputs } from "../../../protocol/messages/host-keeper.js";
import type { ServerView } from "../../../protocol/messages/host-link.js";
import type { Placement, ServerFacts } from "../../../protocol/messages/host-runtime.js";
import { readJsonFile, writePrivateFile } from "../../lib/system/index.js";
import { attempt, logError } from "./error-log.js";
import type { HostLayout } from "./layout.js";
import { Poller } from "./timers.js";

/** Written once. */
export interface GameOrigin {
  placement: Placement;
  host: HostProfile;
  runtime: string;
  isAttached: boolean;
  hasFixedSdkPorts: boolean;
}

/** What the queries have seen of the running match. It is stored, so that another keeper goes on from there. */
export interface MatchSeen {
  matchId?: number;
  allocations: number;
  wasJoined: boolean;
  /** The time between answers that all said "nobody". Time in which no keeper asked is left out. */
  emptyMs: number;
}

/** How far `spec.onAllocate` has come, so that another keeper neither skips an allocation nor repeats one that is done. */
export interface HookProgress {
  /** The server's count of allocations for which the command has ended. */
  done: number;
  /** The number of the allocation whose command may be running. */
  running?: number;
}

/** Written on every change, before anyone hears of it. */
export interface GameState {
  keeper: string;
  view: ServerView;
  facts: ServerFacts;
  isStarted?: boolean;
  hasCalledShutdown?: boolean;
  /** When the grace period ends, once the server has been told to stop. */
  killAt?: number;
  /** The same time on the monotonic clock, which counts if it is present. */
  killAtMonotonic?: number;
  /** What the launcher needs to find the game again. */
  pod?: unknown;
  hasPassedProbe?: boolean;
  matchSeen?: MatchSeen;
  onAllocate?: HookProgress;
}

interface Parts {
  origin: GameOrigin;
  state: GameState;
  supplies: StartInputs;
}

/** Not synced: this must survive a killed keeper, and no game survives a lost host. */
export function replaceFile(file: string, value: unknown): void {
  writePrivateFile(file, JSON.stringify(value), { sync: false });
}

const SAVE_AGAIN_MS = 1000;
const unsaved = new Poller<GameStore>(SAVE_AGAIN_MS, (store) => store.saveState());

/** One server's records on the host's disk, from which another keeper can take it over. */
export class GameStore {
  private state?: GameState;

  constructor(private readonly folder: string) {}

  static all(layout: HostLayout): GameStore[] {
    return readdirSync(layout.servers).map((name) => new GameStore(path.join(layout.servers, name)));
  }

  write<Part extends keyof Parts>(part: Part, content: Parts[Part]): void {
    replaceFile(this.fileOf(part), content);
  }

  /** Never throws. While the disk is full the keeper serves the game from memory, and tries again. */
  saveState(state = this.state): void {
    this.state = state;
    try {
      if (state) this.write("state", state);
      unsaved.delete(this);
    } catch (error) {
      logError("save a server's state", error);
      unsaved.add(this);
    }
  }

  /** Undefined also for a file that a power cut has corrupted. */
  read<Part extends keyof Parts>(part: Part): Parts[Part] | undefined {
    return attempt("read a server's record", () => readJsonFile<Parts[Part]>(this.fileOf(part)));
  }

  remove(part?: keyof Parts): void {
    if (!part) unsaved.delete(this);
    const target = part ? this.fileOf(part) : this.folder;
    attempt("remove a server's record", () => rmSync(target, { recursive: true, force: true }));
  }

  private fileOf(part: keyof Parts): string {
    return path.join(this.folder, `${part}.json`);
  }
}
