import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { closeSync, openSync, rmSync } from "node:fs";
import { connect, type Socket } from "node:net";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { backOffMs, type BackOffPolicy } from "../../../../protocol/back-off.js";
import type { GameUser } from "../../../../protocol/messages/host-keeper.js";
import { comesTrue, packageRoot } from "../../../lib/system/index.js";
import { logError } from "../error-log.js";
import { jsonLines } from "../json-lines.js";
import { after, Poller } from "../timers.js";
import { makeNamedPipe } from "./named-pipe.js";
import { send as sendSignal } from "./process-group.js";

const COPIER_MAIN = path.join(packageRoot, "dist/services/host/keeper/process/log-copier-main.js");
const ANSWER_WAIT_MS = 30_000;
const PROBE_EVERY_MS = 1000;
/** Games block once their pipes are full, so a copier that misses this many probes is replaced. */
const PROBES_MISSED_MAX = 5;
const RESTART: BackOffPolicy = { firstMs: 100, maxMs: 5000 };

/**
 * Asks a copier to follow the pipe from now on. It answers once all that the pipe held is in the log. Without a pipe
 * it only answers. A copier outlives an upgrade, so only add to these.
 */
export interface CopyRequest {
  id: number;
  pipe?: string;
}

export interface CopyReply {
  id: number;
  pid: number;
}

async function dial(name: string): Promise<Socket | undefined> {
  const socket = connect(name);
  return once(socket, "connect").then(
    () => socket,
    () => undefined,
  );
}

/** A keeper's connection to a log copier, which it starts, and starts again, if none listens. */
export class LogCopier {
  private static readonly ownName = `logs-${randomBytes(4).toString("hex")}.sock`;
  private static readonly byName = new Map<string, LogCopier>();
  private static readonly inUse = new Poller<LogCopier>(PROBE_EVERY_MS, (copier) => copier.probe());
  private readonly pipes = new Set<string>();
  private readonly unanswered = new Map<number, { pipe: string; resolve(isAnswered: boolean): void }>();
  private lastId = 0;
  private send?: (request: CopyRequest) => void;
  /** Known while the connection is open, which shows that no other process has taken the number. */
  private pid?: number;
  private probesMissed = 0;
  private isConnecting = false;

  /** `name` is that of its socket in the keeper's working folder. */
  private constructor(readonly name: string) {}

  /** Without a name, this keeper's own. An adopted game stays with the copier that it has. */
  static named(name = LogCopier.ownName): LogCopier {
    const copier = LogCopier.byName.get(name) ?? new LogCopier(name);
    LogCopier.byName.set(name, copier);
    return copier;
  }

  /** Makes a pipe that is being copied, and gives its descriptor, which the caller closes. */
  async createPipe(pipe: string, owner: GameUser | undefined): Promise<number> {
    await makeNamedPipe(pipe, owner);
    // Open for reading too, so that the game gets no SIGPIPE while a copier is being replaced.
    const descriptor = openSync(pipe, "r+");
    if (await this.copy(pipe)) return descriptor;
    closeSync(descriptor);
    this.forget(pipe);
    rmSync(pipe, { force: true });
    throw new Error("the host's log copier does not answer: see keepers/errors.log in its data folder");
  }

  /** Resolves once what has been written so far is in the log, or to false if the copier does not answer. */
  copy(pipe: string): Promise<boolean> {
    const id = ++this.lastId;
    this.pipes.add(pipe);
    LogCopier.inUse.add(this);
    return new Promise((resolve) => {
      const settle = (isAnswered: boolean): void => {
        cancel();
        this.unanswered.delete(id);
        resolve(isAnswered);
      };
      const cancel = after(ANSWER_WAIT_MS, () => settle(false));
      this.unanswered.set(id, { pipe, resolve: settle });
      if (this.send) this.send({ id, pipe });
      else void this.reconnect();
    });
  }

  /** A copier that replaces this one need not follow the pipe. */
  forget(pipe: string): void {
    this.pipes.delete(pipe);
    if (this.pipes.size === 0) LogCopier.inUse.delete(this);
  }

  private probe(): void {
    if (this.pid === undefined) return;
    if (this.probesMissed++ < PROBES_MISSED_MAX) return this.send?.({ id: 0 });
    logError("reach the log copier", `pid ${this.pid} did not answer, and is replaced`);
    sendSignal(this.pid, "SIGKILL");
  }

  private async reconnect(): Promise<void> {
    if (this.isConnecting) return;
    this.isConnecting = true;
    for (let attempt = 0; !this.send && this.pipes.size > 0; attempt++) {
      try {
        this.use((await dial(this.name)) ?? (await this.start()));
      } catch (error) {
        logError("start the log copier", error);
        await sleep(backOffMs(RESTART, attempt));
      }
    }
    this.isConnecting = false;
  }

  private async start(): Promise<Socket> {
    const child = spawn(process.execPath, ["--max-semi-space-size=1", COPIER_MAIN, path.resolve(this.name)], {
      detached: true,
      stdio: ["ignore", "ignore", "inherit"],
    });
    await once(child, "spawn");
    let socket: Socket | undefined;
    const hasExited = (): boolean => (child.exitCode ?? child.signalCode) !== null;
    await comesTrue(async () => (socket = await dial(this.name)) !== undefined || hasExited(), ANSWER_WAIT_MS);
    if (socket) return socket;
    child.kill("SIGKILL");
    throw new Error("it did not listen");
  }

  private use(socket: Socket): void {
    const send = jsonLines<CopyReply, CopyRequest>(socket, ({ id, pid }) => {
      [this.pid, this.probesMissed] = [pid, 0];
      this.unanswered.get(id)?.resolve(true);
    });
    this.send = send;
    socket.on("close", () => {
      this.send = this.pid = undefined;
      after(RESTART.firstMs, () => void this.reconnect());
    });
    for (const pipe of this.pipes) send({ id: 0, pipe });
    for (const [id, { pipe }] of this.unanswered) send({ id, pipe });
  }
}
