import { spawn, type SpawnOptions } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { identify, isRunning, type ProcessIdentity } from "../../../lib/system/index.js";
import type { Exit, RunningContainer } from "../launcher.js";
import { Poller } from "../timers.js";
import { HAS_PROCESS_TABLE, liveProcesses, ownMemoryBytes } from "./process-table.js";

const EMPTY_POLL_MS = 50;
const ADOPTED_POLL_MS = 250;
const MEMORY_POLL_MS = 500;
/** When the host runs out of memory, the system ends a game before it ends a keeper or an agent. */
const OOM_SCORE_ADJUSTMENT = "500";

/** Whether any process got the signal. A negative id names a group. */
export function send(id: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(id, signal);
  } catch {
    return false;
  }
}

const limited = new Poller<ProcessGroup>(MEMORY_POLL_MS, (group) => group.checkMemory());

/** A container under the process runtime: a process that leads its own group, with all that it starts. */
export class ProcessGroup implements RunningContainer {
  readonly exited: Promise<Exit>;
  private isTerminating = false;
  private isOutOfMemory = false;
  private hasEnded = false;

  private constructor(
    readonly leader: ProcessIdentity,
    leaderExit: Promise<Exit>,
    private readonly memoryLimit?: number,
  ) {
    if (memoryLimit) limited.add(this);
    this.exited = leaderExit.then((exit) => this.waitForMembers(exit));
  }

  /** Throws the system's error, whose message may quote an argument. */
  static async spawn(
    argv: string[],
    options: SpawnOptions,
    logFile: string,
    memoryLimit?: number,
  ): Promise<ProcessGroup> {
    const [program = "", ...args] = argv;
    const log = openSync(logFile, "a", 0o600);
    try {
      const child = spawn(program, args, { ...options, detached: true, stdio: ["ignore", log, log] });
      const { pid } = child;
      if (pid === undefined) throw (await once(child, "error"))[0];
      const exit = new Promise<Exit>((resolve) =>
        child.once("exit", (code, signal) => resolve({ code: code ?? undefined, signal: signal ?? undefined })),
      );
      preferForOomKill(pid);
      return new ProcessGroup(identify(pid) ?? { pid, startedAt: "" }, exit, memoryLimit);
    } finally {
      closeSync(log);
    }
  }

  static adopt(leader: ProcessIdentity, memoryLimit?: number): ProcessGroup | undefined {
    if (!isRunning(leader)) return undefined;
    const untilGone = async (): Promise<Exit> => {
      while (isRunning(leader)) await sleep(ADOPTED_POLL_MS);
      return {};
    };
    return new ProcessGroup(leader, untilGone(), memoryLimit);
  }

  signal(signal: "SIGTERM" | "SIGKILL"): void {
    // Once the group is empty, its number may be given to another.
    if (this.hasEnded) return;
    this.isTerminating = true;
    send(-this.leader.pid, signal);
    send(-this.leader.pid, "SIGCONT");
  }

  checkMemory(): void {
    const members = liveProcesses().filter(({ group }) => group === this.leader.pid);
    if (members.reduce((sum, { pid }) => sum + ownMemoryBytes(pid), 0) <= (this.memoryLimit ?? Infinity)) return;
    this.isOutOfMemory = true;
    this.signal("SIGKILL");
  }

  private async waitForMembers(exit: Exit): Promise<Exit> {
    // A start script dies of SIGTERM at once, and the game that it started must still have its grace period.
    if (!this.isTerminating) this.signal("SIGKILL");
    while (this.hasMembers()) await sleep(EMPTY_POLL_MS);
    this.hasEnded = true;
    limited.delete(this);
    return this.isOutOfMemory ? { ...exit, outOfMemory: true } : exit;
  }

  private hasMembers(): boolean {
    const { pid } = this.leader;
    return send(-pid, 0) && (!HAS_PROCESS_TABLE || liveProcesses().some(({ group }) => group === pid));
  }
}

function preferForOomKill(pid: number): void {
  try {
    writeFileSync(`/proc/${pid}/oom_score_adj`, OOM_SCORE_ADJUSTMENT);
  } catch {
    // The process has gone already, or the system has no such setting.
  }
}
