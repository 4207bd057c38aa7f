import { addAbortSignal, type Readable } from "node:stream";
import { finished } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import type Docker from "dockerode";
import { COMMAND_VARIABLE, killCommand } from "../files/command-processes.js";
import type { Command, Exit, RunningContainer } from "../launcher.js";
import type { Attempt } from "../probes/probing.js";
import { statusOf, type Engine } from "./engine.js";
import { copyOutput, framesOf, HEADER_BYTES, type LogCopy } from "./output.js";

const RETRY_MS = 500;
const LAST_OUTPUT_WAIT_MS = 10_000;
const EXEC_POLL_MS = 50;
const KILLED_CODE = 137;
const STANDARD_ERROR = 2;

async function exitOf(exec: Docker.Exec, signal?: AbortSignal): Promise<Exit> {
  for (; ; await sleep(EXEC_POLL_MS, undefined, { signal })) {
    const { Running, ExitCode } = await exec.inspect();
    if (!Running) return { code: ExitCode ?? undefined };
  }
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

  /** Runs a command inside it. The output goes to its log, unless it is a probe's. An engine cannot end the command. */
  async exec(command: string[], probe?: Attempt): Promise<Exit> {
    const { api, streams } = this.engine;
    const exec = await api.getContainer(this.id).exec({ Cmd: command, AttachStdout: true, AttachStderr: true });
    const output = await streams.getExec(exec.id).start({ Detach: false, Tty: false });
    probe?.begin();
    if (probe) addAbortSignal(probe.signal, output);
    for await (const frames of framesOf(output)) if (!probe) this.log.append(frames);
    return exitOf(exec, probe?.signal);
  }

  /** Since the engine cannot end it, the keeper does, where it may signal the container's processes. */
  async command({ id, argv, signal, write }: Command): Promise<Exit> {
    const { api, streams } = this.engine;
    const how = { Cmd: argv, Env: [`${COMMAND_VARIABLE}=${id}`], AttachStdout: true, AttachStderr: true };
    const exec = await api.getContainer(this.id).exec(how);
    try {
      const output = addAbortSignal(signal, await streams.getExec(exec.id).start({ Detach: false, Tty: false }));
      for await (const frames of framesOf(output, { withHeaders: true }))
        for (const frame of frames)
          await write(frame[0] === STANDARD_ERROR ? "stderr" : "stdout", frame.subarray(HEADER_BYTES));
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
    const copying = new AbortController();
    const stopped = this.waitForExit().finally(() => (this.hasExited = true));
    const copied = this.copyAllOutput(stopped, copying.signal);
    const exit = await stopped;
    const timer = setTimeout(() => copying.abort(), LAST_OUTPUT_WAIT_MS);
    await copied;
    clearTimeout(timer);
    return exit;
  }

  private async copyAllOutput(stopped: Promise<Exit>, abortSignal: AbortSignal): Promise<void> {
    const container = this.engine.streams.getContainer(this.id);
    for (let isLast = false; !isLast && !abortSignal.aborted;) {
      isLast = this.hasExited;
      await copyOutput(container, this.log, abortSignal).catch(() => {});
      // Only a reading that began after the exit is sure to have had the last line.
      if (!this.hasExited) await Promise.race([sleep(RETRY_MS), stopped]);
    }
  }

  private async waitForExit(): Promise<Exit> {
    for (; ; await sleep(RETRY_MS)) {
      try {
        await this.untilStopped();
        const { Running, ExitCode, OOMKilled } = (await this.engine.api.getContainer(this.id).inspect()).State;
        if (Running) continue;
        if (this.wasKilled && ExitCode === KILLED_CODE) return { signal: "SIGKILL" };
        // The flag is also set if the kernel took only a child, which the game may have outlived.
        return { code: ExitCode, outOfMemory: OOMKilled && ExitCode !== 0 };
      } catch (error) {
        if (statusOf(error) === 404) return {};
      }
    }
  }

  /** dockerode's own `wait` never settles if the engine dies after sending its headers, which Docker sends at once. */
  private untilStopped(): Promise<void> {
    const request = { path: `/containers/${this.id}/wait`, method: "POST", isStream: true, statusCodes: { 200: true } };
    return new Promise((resolve, reject) =>
      this.engine.streams.modem.dial(request, (error, answer) =>
        error ? reject(error) : resolve(finished((answer as Readable).resume())),
      ),
    );
  }
}
