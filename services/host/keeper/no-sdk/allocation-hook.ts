import { messageOf } from "../../../../protocol/errors.js";
import type { ServerView } from "../../../../protocol/messages/host-link.js";
import { ON_ALLOCATE_SECONDS } from "../../../../protocol/resources/game-probe.js";
import type { OnAllocate } from "../../../../protocol/resources/game-probe-schema.js";
import { LOADED_ANNOTATION } from "../../../../protocol/resources/labels.js";
import { cutTo, HOOK_FAILED, HOOK_RUNNING } from "../../../../protocol/words.js";
import { logError } from "../error-log.js";
import { killCommand } from "../files/command-processes.js";
import type { HookProgress } from "../game-store.js";
import { describeExit } from "../pod/exits.js";
import { after } from "../timers.js";
import { gameServerJson } from "./game-server-json.js";
import type { WatchedGame } from "./watched-game.js";

const OUTPUT_BYTES_MAX = 64 * 1024;
const LAST_LINE_LENGTH_MAX = 200;
/** Past this many, an allocation that waits is shown the server as a later one left it. */
const VIEWS_MAX = 100;
/** A note is a write to the journal, which a quick command is spared. */
const QUIET_MS = 2000;

/** Runs `spec.onAllocate` once for each allocation of a running match, one at a time and in order. */
export class AllocationHook {
  /** The first view of each count of allocations that is not done. One view may bring several allocations. */
  private views: ServerView[] = [];
  private readonly progress: HookProgress;
  private hasStarted = false;
  private ending?: AbortController;
  private isWorking = false;
  private isLoaded = false;
  private matchId?: number;

  constructor(
    private readonly game: WatchedGame,
    private readonly hook: OnAllocate,
    private readonly clock = { after },
  ) {
    this.progress = game.state.onAllocate ??= { done: game.state.view.allocations };
    this.matchId = game.state.view.matchId;
  }

  get isBusy(): boolean {
    return this.isWorking;
  }

  start(): void {
    this.hasStarted = true;
    this.viewChanged();
  }

  viewChanged(): void {
    const { view } = this.game.state;
    const isInMatch = view.state === "Allocated";
    if (!isInMatch || view.matchId !== this.matchId) this.leaveMatch(isInMatch ? this.newest() : view.allocations);
    this.matchId = view.matchId;
    if (view.allocations > this.newest()) this.views.splice(Math.min(this.views.length, VIEWS_MAX - 1), 1, view);
    if (!this.hasStarted || this.isWorking || (this.views.length === 0 && !this.progress.running)) return;
    this.isWorking = true;
    this.work().catch((error: unknown) => logError("run onAllocate", error));
  }

  private newest(): number {
    return this.views.at(-1)?.allocations ?? this.progress.done;
  }

  /** What a match that is over asked for must not disturb the next one. */
  private leaveMatch(allocations: number): void {
    this.views = [];
    this.isLoaded = false;
    this.ending?.abort();
    this.game.notes.replace([HOOK_FAILED, HOOK_RUNNING]);
    if (allocations <= this.progress.done) return;
    this.progress.done = allocations;
    this.game.save();
  }

  private async work(): Promise<void> {
    const { game, progress } = this;
    try {
      // A dead keeper's command has lost its output, and nobody can learn how it ends. So it begins again.
      if (progress.running) await killCommand(this.idOf(progress.running));
      progress.running = undefined;
      for (let view = this.views[0]; view && !game.signal.aborted; view = this.views[0]) {
        const number = progress.done + 1;
        progress.running = number;
        game.save();
        const failure = await this.run(number, view);
        progress.running = undefined;
        if (this.views[0] === view && !game.signal.aborted) this.finish(number, failure);
      }
    } finally {
      this.isWorking = false;
    }
  }

  private finish(number: number, failure: string | undefined): void {
    const { game } = this;
    this.progress.done = number;
    if (this.views[0]?.allocations === number) this.views.shift();
    // First, or a join would take the annotation that an earlier allocation earned for its own.
    game.addStep({ call: "hookEnded", allocations: number, failed: failure !== undefined });
    if (!failure && !this.isLoaded) {
      this.isLoaded = true;
      game.addStep({ call: "annotation", key: LOADED_ANNOTATION, value: "true", allocations: number });
    }
    if (!failure) return;
    const text = `${HOOK_FAILED} for allocation ${number}: ${failure}`;
    this.log(Buffer.from(`[stadion: ${text}]\n`));
    game.notes.replace([HOOK_FAILED], text);
  }

  /** Resolves with what went wrong. */
  private async run(number: number, view: ServerView): Promise<string | undefined> {
    const { game } = this;
    const { command: argv, timeoutSeconds = ON_ALLOCATE_SECONDS.default } = this.hook;
    const ending = new AbortController();
    const end = (): void => ending.abort();
    const { signal } = ending;
    const output: Buffer[] = [];
    let bytes = 0;
    const write = async (_stream: string, data: Buffer): Promise<void> => {
      const kept = data.subarray(0, Math.max(0, OUTPUT_BYTES_MAX - bytes));
      bytes += data.length;
      if (kept.length > 0) output.push(this.log(kept));
    };
    this.ending = ending;
    game.signal.addEventListener("abort", end, { signal });
    const cancels = [
      this.clock.after(timeoutSeconds * 1000, end),
      this.clock.after(QUIET_MS, () => game.notes.replace([HOOK_RUNNING], `${HOOK_RUNNING} for allocation ${number}`)),
    ];
    let failure: string | undefined;
    try {
      const input = Buffer.from(gameServerJson(game.origin, view));
      const exit = await game
        .run()
        ?.command(undefined, { id: this.idOf(number), argv, expands: true, input, signal, write });
      if (exit?.code !== 0) failure = `its command ${describeExit(exit ?? {})}`;
    } catch (error) {
      failure = messageOf(error);
    }
    if (failure && signal.aborted)
      failure = `its command was killed after ${timeoutSeconds} s (onAllocate.timeoutSeconds)`;
    for (const cancel of [...cancels, end]) cancel();
    game.notes.replace([HOOK_RUNNING]);
    const text = Buffer.concat(output).toString();
    if (text && !text.endsWith("\n")) this.log(Buffer.from("\n"));
    if (bytes > OUTPUT_BYTES_MAX) {
      this.log(Buffer.from(`[stadion: ${bytes - OUTPUT_BYTES_MAX} more bytes of onAllocate's output were left out]\n`));
      return failure;
    }
    const lastLine = failure && game.withoutSecrets(text).trim().split("\n").at(-1);
    return lastLine ? `${failure}, and last printed ${JSON.stringify(cutTo(lastLine, LAST_LINE_LENGTH_MAX))}` : failure;
  }

  /** Marks the command's processes. */
  private idOf(number: number): string {
    return `${this.game.origin.placement.server.uid}-${number}`;
  }

  private log(data: Buffer): Buffer {
    this.game.logs.append(this.game.origin.placement.spec.container, data);
    return data;
  }
}
