import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { identify, isRunning, preferForOomKill, type ProcessIdentity } from "../../../lib/system/index.js";
import { attempt, logError } from "../error-log.js";
import type { Exit, RunningContainer } from "../launcher.js";
import { Poller } from "../timers.js";
import type { MemoryWatch } from "./memory-limit.js";
import { HAS_PROCESS_TABLE, liveProcesses } from "./process-table.js";

const EMPTY_POLL_MS = 50;
const ADOPTED_POLL_MS = 250;
const MEMORY_POLL_MS = 500;
/** When the host runs out of memory, the system ends a game before it ends a keeper or an agent. */
const OOM_SCORE_ADJUSTMENT = 500;

/** Whether any process got the signal. A negative id names a group. */
export function send(id: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(id, signal);
  } catch {
    return false;
  }
}

const limited = new Poller<ProcessGroup>(MEMORY_POLL_MS, (group) => void group.checkMemory());

export interface GroupOptions {
  /** Only for a container's own process. */
  memory?: MemoryWatch;
  /** Awaited before the exit is reported, so that the last lines are in the log. */
  flushOutput(): Promise<void>;
}

/** A container under the process runtime: a process that leads its own group, with all that it starts. */
export class ProcessGroup implements RunningContainer {
  readonly exited: Promise<Exit>;
  private isTerminating = false;
  private isOutOfMemory = false;
  private isCheckingMemory = false;
  private hasEnded = false;

  private constructor(
    readonly leader: ProcessIdentity,
    leaderExit: Promise<Exit>,
    private readonly options: GroupOptions,
    started = Promise.resolve(),
  ) {
    // What sets a process up takes memory too, and is not the game.
    const watch = (): void => void (options.memory?.isOver && !this.hasEnded && limited.add(this));
    started.then(watch, () => {});
    this.exited = leaderExit.then((exit) => this.waitForMembers(exit));
  }

  /** For a child that was just spawned, detached. Throws the system's error, whose message may quote an argument. */
  static async of(child: ChildProcess, options: GroupOptions, started?: Promise<void>): Promise<ProcessGroup> {
    const { pid } = child;
    if (pid === undefined) throw (await once(child, "error"))[0];
    const exit = new Promise<Exit>((resolve) =>
      child.once("exit", (code, signal) => resolve({ code: code ?? undefined, signal: signal ?? undefined })),
    );
    preferForOomKill(pid, OOM_SCORE_ADJUSTMENT);
    const leader = attempt("identify a process", () => identify(pid)) ?? { pid, startedAt: "" };
    return new ProcessGroup(leader, exit, options, started);
  }

  static adopt(leader: ProcessIdentity, options: GroupOptions): ProcessGroup | undefined {
    if (!isRunning(leader)) return undefined;
    const untilGone = async (): Promise<Exit> => {
      while (isRunning(leader)) await sleep(ADOPTED_POLL_MS);
      return {};
    };
    return new ProcessGroup(leader, untilGone(), options);
  }

  signal(signal: NodeJS.Signals): void {
    // Once the group is empty, its number may be given to another.
    if (this.hasEnded) return;
    this.isTerminating = true;
    send(-this.leader.pid, signal);
    send(-this.leader.pid, "SIGCONT");
  }

  async checkMemory(): Promise<void> {
    if (this.isCheckingMemory) return;
    this.isCheckingMemory = true;
    try {
      if (!(await this.options.memory?.isOver?.(this.leader.pid))) return;
      this.isOutOfMemory = true;
      this.signal("SIGKILL");
    } catch (error) {
      logError("measure a game's memory", error);
    } finally {
      this.isCheckingMemory = false;
    }
  }

  private async waitForMembers(exit: Exit): Promise<Exit> {
    // A start script dies of SIGTERM at once, and the game that it started must still have its grace period.
    if (!this.isTerminating) this.signal("SIGKILL");
    while (this.hasMembers()) await sleep(EMPTY_POLL_MS);
    this.hasEnded = true;
    limited.delete(this);
    await this.options.flushOutput();
    if (this.isOutOfMemory) return { ...exit, outOfMemory: true };
    return attempt("read a cgroup", () => this.options.memory?.explain(exit)) ?? exit;
  }

  private hasMembers(): boolean {
    const { pid } = this.leader;
    const isListed = (): boolean => liveProcesses().some(({ group }) => group === pid);
    return send(-pid, 0) && (!HAS_PROCESS_TABLE || (attempt("list processes", isListed) ?? true));
  }
}
