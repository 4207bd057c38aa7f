import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../../../protocol/errors.js";
import type { Fault } from "../../../../protocol/messages/host-runtime.js";
import type { Container, LifecycleHook } from "../../../../protocol/resources/index.js";
import { isSidecar } from "../../../../protocol/resources/pod-requests.js";
import { complain } from "../error-log.js";
import type { Exit, Launcher, Pod, PodSite, RunningContainer } from "../launcher.js";
import { after, type Cancel } from "../timers.js";
import { describeExit } from "./exits.js";

const RESTART_FIRST_MS = 500;
const RESTART_MS_MAX = 30_000;
/** Lets the watch's news of the stop reach the game before the signal does. */
const WATCH_HEAD_START_MS = 50;

export interface PodEvents {
  gameStarted(): void;
  gameExited(exit: Exit, othersRun: boolean): void;
  /** `container` names the log that may explain it. */
  failed(fault: Fault, container?: string): void;
  /** Nothing of the server runs any more. */
  ended(): void;
}

/** Runs one server's containers in Kubernetes' order, whichever launcher starts them. */
export class PodRun {
  private pod?: Pod;
  private readonly running = new Map<Container, RunningContainer>();
  /** The launcher's work in hand, which must finish before anything is taken down. */
  private readonly launches = new Set<Promise<unknown>>();
  private readonly stopping = new AbortController();
  private readonly site: PodSite;
  private readonly graceOver: Promise<void>;
  private endGrace = (): void => {};
  private cancelKill?: Cancel;
  private readonly containers: Container[];
  private readonly initContainers: Container[];

  constructor(
    private readonly launcher: Launcher,
    site: Omit<PodSite, "stopping">,
    private readonly events: PodEvents,
  ) {
    this.site = { ...site, stopping: this.stopping.signal };
    this.graceOver = new Promise((resolve) => (this.endGrace = resolve));
    this.containers = site.placement.spec.template.spec.containers;
    this.initContainers = site.placement.spec.template.spec.initContainers ?? [];
  }

  async start(): Promise<void> {
    let current: Container | undefined;
    try {
      await this.launching(async () => (this.pod = await this.launcher.open(this.site)));
      for (current of this.initContainers) await this.startInitContainer(current);
      for (current of this.containers) await this.startContainer(current);
    } catch (error) {
      if (!this.isStopping) this.events.failed({ code: "StartFailed", message: messageOf(error) }, current?.name);
    }
  }

  /** Whether the game's own container was found. */
  async adopt(saved: unknown): Promise<boolean> {
    return this.launching(async () => {
      const pod = (this.pod = await this.launcher.adopt(this.site, saved));
      let hasGame = false;
      for (const container of [...this.initContainers, ...this.containers]) {
        const found = await pod.find(container);
        if (found) this.follow(container, found);
        else if (isSidecar(container)) void this.restart(container, RESTART_FIRST_MS);
        hasGame ||= found !== undefined && this.isGame(container);
      }
      return hasGame;
    });
  }

  /** A later call may move the time of the kill. */
  stop(killAt: number): void {
    this.cancelKill?.();
    this.cancelKill = after(killAt - Date.now(), this.endGrace);
    if (this.isStopping) return;
    this.stopping.abort();
    void this.windDown();
  }

  private get isStopping(): boolean {
    return this.stopping.signal.aborted;
  }

  private isGame({ name }: Container): boolean {
    return name === this.site.placement.spec.container;
  }

  private async launching<Result>(work: () => Promise<Result>): Promise<Result> {
    this.stopping.signal.throwIfAborted();
    const launch = work();
    this.launches.add(launch);
    return launch.finally(() => this.launches.delete(launch));
  }

  private run(container: Container, restartMs?: number): Promise<RunningContainer | undefined> {
    return this.launching(async () => {
      const running = await this.pod?.run(container);
      if (running) this.follow(container, running, restartMs);
      if (running && this.isGame(container)) this.events.gameStarted();
      return running;
    });
  }

  private async startInitContainer(container: Container): Promise<void> {
    if (isSidecar(container)) return this.startContainer(container);
    const exit = await (await this.run(container))?.exited;
    if (exit && exit.code !== 0) throw new Error(`the init container "${container.name}" ${describeExit(exit)}`);
  }

  private async startContainer(container: Container): Promise<void> {
    if (!(await this.run(container))) return;
    const exit = await this.runHook(container, container.lifecycle?.postStart);
    if (exit.code !== 0) throw new Error(`the postStart hook of "${container.name}" ${describeExit(exit)}`);
  }

  private async runHook(container: Container, hook: LifecycleHook | undefined): Promise<Exit> {
    const seconds = hook?.sleep?.seconds;
    if (seconds) await new Promise<void>((resolve) => after(seconds * 1000, resolve));
    const command = hook?.exec?.command;
    return command?.length && this.pod ? this.pod.exec(container, command) : { code: 0 };
  }

  private follow(container: Container, running: RunningContainer, restartMs = RESTART_FIRST_MS): void {
    const startedAt = performance.now();
    this.running.set(container, running);
    void running.exited.then((exit) => {
      this.running.delete(container);
      if (this.isGame(container)) return this.events.gameExited(exit, this.running.size > 0);
      if (this.isStopping) return;
      if (isSidecar(container)) {
        return this.restart(container, performance.now() - startedAt > RESTART_MS_MAX ? RESTART_FIRST_MS : restartMs);
      }
      if (this.containers.includes(container) && exit.code !== 0) {
        this.site.remark(`the container "${container.name}" ${describeExit(exit)}, and only sidecars are restarted`);
      }
    });
  }

  private async restart(sidecar: Container, firstWaitMs: number): Promise<void> {
    for (let waitMs = firstWaitMs; !this.isStopping; waitMs = Math.min(waitMs * 2, RESTART_MS_MAX)) {
      try {
        await sleep(waitMs, undefined, { signal: this.stopping.signal });
        await this.run(sidecar, Math.min(waitMs * 2, RESTART_MS_MAX));
        return;
      } catch (error) {
        if (!this.isStopping) this.site.remark(`the sidecar "${sidecar.name}" did not restart: ${messageOf(error)}`);
      }
    }
  }

  private async windDown(): Promise<void> {
    await Promise.allSettled([...this.launches, sleep(WATCH_HEAD_START_MS)]);
    const ordinary = [...this.running.keys()].filter((container) => !isSidecar(container));
    await Promise.all(ordinary.map((container) => this.end(container)));
    // Sidecars serve the others to the last, and go in the reverse of the order that they came in.
    for (const sidecar of this.initContainers.toReversed()) await this.end(sidecar);
    this.cancelKill?.();
    await this.pod?.remove().catch((error: unknown) => complain("clean up after a server", error));
    this.events.ended();
  }

  private async end(container: Container): Promise<void> {
    const running = this.running.get(container);
    if (!running) return;
    const preStop = this.runHook(container, container.lifecycle?.preStop).catch((error: unknown) =>
      this.site.remark(`the preStop hook of "${container.name}" failed: ${messageOf(error)}`),
    );
    await Promise.race([preStop, running.exited, this.graceOver]);
    running.signal("SIGTERM");
    await Promise.race([running.exited, this.graceOver]);
    if (this.running.has(container)) running.signal("SIGKILL");
    await running.exited;
  }
}
