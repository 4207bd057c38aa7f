import { randomUUID } from "node:crypto";
import { addAbortSignal, type Readable } from "node:stream";
import { finished } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import type Docker from "dockerode";
import { COMMAND_VARIABLE, killCommand } from "../files/command-processes.js";
import type { Command, Exit, RunningContainer } from "../launcher.js";
import type { Attempt } from "../probes/probing.js";
import { statusOf, type Engine } from "./engine.js";
import { MemoryKills } from "./memory-kills.js";
import { copyOutput, framesOf, HEADER_BYTES, type LogCopy } from "./output.js";

const RETRY_MS = 500;
const LAST_OUTPUT_WAIT_MS = 10_000;
const EXEC_POLL_MS = 50;
const EXEC_START_WAIT_MS = 10_000;
const KILLED_CODE = 137;
const STANDARD_ERROR = 2;

const memoryKills = new MemoryKills();

async function exitOf(exec: Docker.Exec, signal?: AbortSignal): Promise<Exit> {
  for (; ; await sleep(EXEC_POLL_MS, undefined, { signal })) {
    const { Running, ExitCode } = await exec.inspect();
    if (!Running) return { code: ExitCode ?? undefined };
  }
}

/**
 * Docker answers a start before it has started the process, which can take a busy host seconds. What was given up
 * by then could not be killed yet, and a probe would count against the game.
 */
async function untilStarted(exec: Docker.Exec, ended: Promise<void>): Promise<void> {
  const hasEnded = ended.then(() => true);
  for (const giveUpAt = performance.now() + EXEC_START_WAIT_MS; performance.now() < giveUpAt;) {
    if ((await Promise.race([hasEnded, sleep(EXEC_POLL_MS, false)])) || (await exec.inspect()).Pid) return;
  }
}

async function passOn(output: Readable, write: Command["write"]): Promise<void> {
  for await (const frames of framesOf(output, { withHeaders: true }))
    for (const frame of frames)
      await write(frame[0] === STANDARD_ERROR ? "stderr" : "stdout", frame.subarray(HEADER_BYTES));
}

/**
 * A container that has been started. An engine that does not answer says nothing about it: Podman's containers, and
 * Docker's with live-restore, outlive their engine. So every question is repeated until the engine is back.
 */
export class EngineContainer implements RunningContainer {
  readonly exited: Promise<Exit>;
  private hasExited = false;
  private wasKilled = false;

  constructor(
    private readonly engine: Engine,
    readonly id: string,
    private readonly log: LogCopy,
  ) {
    memoryKills.watch();
    this.exited = this.follow();
  }

  signal(signal: NodeJS.Signals): void {
    this.wasKilled ||= signal === "SIGKILL";
    void this.deliver(signal);
  }

  /** The size of its writable layer, or 0 while the engine does not say. */
  async diskBytes(): Promise<number> {
    const filters = { id: [this.id] };
    const found = await this.engine.api.listContainers({ size: true, filters }).catch(() => []);
    return (found.find(({ Id }) => Id === this.id) as { SizeRw?: number } | undefined)?.SizeRw ?? 0;
  }

  async environment(): Promise<Map<string, string>> {
    const { Env = [] } = (await this.engine.api.getContainer(this.id).inspect()).Config;
    return new Map(Env.map((pair) => [pair.slice(0, pair.indexOf("=")), pair.slice(pair.indexOf("=") + 1)]));
  }

  /** Runs a hook inside it. The output goes to its log. */
  async exec(command: string[]): Promise<Exit> {
    const { api, streams } = this.engine;
    const exec = await api.getContainer(this.id).exec({ Cmd: command, AttachStdout: true, AttachStderr: true });
    const output = await streams.getExec(exec.id).start({ Detach: false, Tty: false });
    for await (const frames of framesOf(output)) this.log.append(frames);
    return exitOf(exec);
  }

  /** One that is given up is killed as a `command` is. Left to pile up, they would use up the game's memory. */
  async probe(command: string[], { signal, begin }: Attempt): Promise<Exit> {
    const { api, streams } = this.engine;
    const id = randomUUID();
    const how = { Cmd: command, Env: [`${COMMAND_VARIABLE}=${id}`], AttachStdout: true, AttachStderr: true };
    const exec = await api.getContainer(this.id).exec(how);
    try {
      const output = await streams.getExec(exec.id).start({ Detach: false, Tty: false });
      const ended = finished(addAbortSignal(signal, output).resume(), { writable: false });
      await untilStarted(exec, ended);
      begin();
      await ended;
      return await exitOf(exec, signal);
    } catch (error) {
      await killCommand(id);
      throw error;
    }
  }

  /** Since the engine cannot end it, the keeper does, where it may signal the container's processes. */
  async command({ id, argv, input, signal, write }: Command): Promise<Exit> {
    const { api, streams } = this.engine;
    const how = { Cmd: argv, Env: [`${COMMAND_VARIABLE}=${id}`], AttachStdout: true, AttachStderr: true };
    const exec = await api.getContainer(this.id).exec({ ...how, AttachStdin: input !== undefined });
    try {
      const attach = { Detach: false, Tty: false, ...(input && { hijack: true, stdin: true }) };
      const output = await streams.getExec(exec.id).start(attach);
      // Half-closing the connection ends the command's input.
      if (input) output.end(input);
      const ended = passOn(output, write);
      await untilStarted(exec, ended);
      addAbortSignal(signal, output);
      await ended;
      return await exitOf(exec, signal);
    } finally {
      await killCommand(id);
    }
  }

  private async deliver(signal: string): Promise<void> {
    const container = this.engine.api.getContainer(this.id);
    for (; !this.hasExited; await sleep(RETRY_MS)) {
      try {
        // As in Kubernetes, an image's STOPSIGNAL takes the place of SIGTERM.
        const own = signal === "SIGTERM" && ((await container.inspect()).Config as { StopSignal?: string }).StopSignal;
        return void (await container.kill({ signal: own || signal }));
      } catch {
        // If it was not running any more, `follow` is about to find that out.
      }
    }
  }

  private async follow(): Promise<Exit> {
    const container = this.engine.streams.getContainer(this.id);
    // Podman may never end the output of a container that stops just as it is asked for.
    const running = new AbortController();
    const copied = this.copyWhileRunning(container, running.signal);
    const exit = await this.waitForExit();
    this.hasExited = true;
    running.abort();
    await copied;
    // Only a reading that began after the exit is sure to have the last line.
    await copyOutput(container, this.log, AbortSignal.timeout(LAST_OUTPUT_WAIT_MS), { follow: false }).catch(() => {});
    return exit;
  }

  private async copyWhileRunning(container: Docker.Container, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      await copyOutput(container, this.log, signal).catch(() => {});
      await sleep(RETRY_MS, undefined, { signal }).catch(() => {});
    }
  }

  private async waitForExit(): Promise<Exit> {
    for (; ; await sleep(RETRY_MS)) {
      try {
        await this.engine.streams.getContainer(this.id).wait();
        const found = await this.engine.api.getContainer(this.id).inspect();
        if (!found.State.Running) return this.exitIn(found);
      } catch (error) {
        if (statusOf(error) === 404) return {};
      }
    }
  }

  private exitIn({ State: { ExitCode, OOMKilled, FinishedAt }, HostConfig }: Docker.ContainerInspectInfo): Exit {
    if (this.wasKilled && ExitCode === KILLED_CODE) return { signal: "SIGKILL" };
    const followsKill = ExitCode === KILLED_CODE && !!HostConfig.Memory && memoryKills.claim(Date.parse(FinishedAt));
    // The flag is also set if the kernel took only a child, which the game may have outlived.
    return { code: ExitCode, outOfMemory: followsKill || (OOMKilled && ExitCode !== 0) };
  }
}
