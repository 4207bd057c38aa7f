import { setTimeout as sleep } from "node:timers/promises";
import { backOffMs, type BackOffPolicy } from "../../../../protocol/back-off.js";
import { messageOf, StadionError } from "../../../../protocol/errors.js";
import type { Fault } from "../../../../protocol/messages/host-runtime.js";
import type { Container, LifecycleHook } from "../../../../protocol/resources/index.js";
import { DEFAULT_GRACE_SECONDS } from "../../../../protocol/resources/game-server-defaults.js";
import { isSidecar, withPodLimits } from "../../../../protocol/resources/pod-requests.js";
import { ownProbe } from "../../../../protocol/resources/probe-targets.js";
import { logError } from "../error-log.js";
import type { GameFiles } from "../files/game-files.js";
import type { Command, Exit, Launcher, Pod, PodContext, PortUse, RunningContainer } from "../launcher.js";
import { httpGet } from "../probes/checks.js";
import { ContainerProbes, dialOf, type ProbeName } from "../probes/container-probes.js";
import { CannotCheck } from "../probes/probing.js";
import { after, type Cancel } from "../timers.js";
import { describeExit } from "./exits.js";
import { watchStorage } from "./storage-limits.js";

const RESTART: BackOffPolicy = { firstMs: 500, maxMs: 30_000 };
/** The signal is delayed this long, so that the game's watch shows the stop first. */
const WATCH_HEAD_START_MS = 50;

export interface PodEvents {
  gameStarted(): void;
  /** Its `startupProbe` has passed. Not called if it has none. */
  gameStartedUp(): void;
  /** One of the game's probes has failed for good. */
  gameUnhealthy(message: string): void;
  gameExited(exit: Exit, othersRun: boolean): void;
  /** `container` names the log that may explain it. */
  failed(fault: Fault, container?: string): void;
  /** The server is to be killed, with no grace period. */
  overLimit(fault: Fault): void;
  /** Its containers have exited, and their files are still there. Never rejects. */
  exited(files: () => Promise<GameFiles>): Promise<void>;
  /** Nothing of the server runs any more. */
  ended(): void;
}

/** Runs one server's containers in Kubernetes' order, whichever launcher starts them. */
export class PodRun {
  private pod?: Pod;
  private readonly running = new Map<Container, RunningContainer>();
  /** Calls of the launcher that are in progress. They must finish before anything is stopped. */
  private readonly launches = new Set<Promise<unknown>>();
  private readonly stopping = new AbortController();
  private readonly context: PodContext;
  private readonly graceOver: Promise<void>;
  private endGrace = (): void => {};
  private cancelKill?: Cancel;
  private readonly containers: Container[];
  private readonly initContainers: Container[];

  constructor(
    private readonly launcher: Launcher,
    context: Omit<PodContext, "stopping">,
    private readonly events: PodEvents,
  ) {
    this.context = { ...context, stopping: this.stopping.signal };
    this.graceOver = new Promise((resolve) => (this.endGrace = resolve));
    const pod = context.placement.spec.template.spec;
    this.containers = pod.containers.map((container) => withPodLimits(container, pod));
    this.initContainers = (pod.initContainers ?? []).map((container) => withPodLimits(container, pod));
  }

  async start(): Promise<void> {
    let current: Container | undefined;
    try {
      void this.enforceStorage(await this.launching(async () => (this.pod = await this.launcher.open(this.context))));
      for (current of this.initContainers) await this.startInitContainer(current);
      for (current of this.containers) await this.startContainer(current);
    } catch (error) {
      if (!this.isStopping) this.events.failed({ code: "StartFailed", message: messageOf(error) }, current?.name);
    }
  }

  /** Whether the game's own container was found. */
  async adopt(saved: unknown): Promise<boolean> {
    return this.launching(async () => {
      const pod = (this.pod = await this.launcher.adopt(this.context, saved));
      void this.enforceStorage(pod);
      let hasGame = false;
      for (const container of [...this.initContainers, ...this.containers]) {
        const found = await pod.find(container);
        if (found) {
          this.follow(container, found);
          void this.judge(
            container,
            found,
            new ContainerProbes(this.context, pod, container, found).watch({ wasAdopted: true }),
          );
        } else if (isSidecar(container)) void this.restart(container, 0);
        hasGame ||= found !== undefined && this.isGame(container);
      }
      return hasGame;
    });
  }

  /** A later call may move the time of the kill. */
  stop(graceMs: number): void {
    this.cancelKill?.();
    this.cancelKill = after(graceMs, this.endGrace);
    if (this.isStopping) return;
    this.stopping.abort();
    void this.shutDown();
  }

  gameHas(probe: ProbeName): boolean {
    return this.containers.some((container) => this.isGame(container) && ownProbe(container[probe]) !== undefined);
  }

  portUse(): PortUse | undefined {
    return this.pod?.portUse?.();
  }

  /** Of the game's container, unless another is named. */
  async files(name?: string): Promise<GameFiles> {
    if (!this.pod?.files) throw new StadionError("NotFound", "the server has no folder on its host");
    return this.pod.files(this.containerCalled(name));
  }

  /** Throws at once if there is nothing to run it beside. */
  command(name: string | undefined, command: Command): Promise<Exit> {
    const container = this.containerCalled(name);
    if (this.pod?.command && this.running.has(container)) return this.pod.command(container, command);
    throw new StadionError("NotApplicable", `the host runs no process for the container "${container.name}"`);
  }

  /** Once the game has started. */
  opened(): Pod {
    if (!this.pod) throw new CannotCheck("its containers were not found");
    return this.pod;
  }

  containerCalled(name = this.context.placement.spec.container): Container {
    const all = [...this.initContainers, ...this.containers];
    const found = all.find((container) => container.name === name);
    if (found) return found;
    const names = all.map((container) => container.name).join(", ");
    throw new StadionError("Invalid", `the server has no container "${name}": choose from ${names}`);
  }

  private get isStopping(): boolean {
    return this.stopping.signal.aborted;
  }

  private async enforceStorage(pod: Pod): Promise<void> {
    const message = await watchStorage(this.context, pod);
    if (message && !this.isStopping) this.events.overLimit({ code: "StorageLimitExceeded", message });
  }

  private isGame({ name }: Container): boolean {
    return name === this.context.placement.spec.container;
  }

  private async launching<Result>(work: () => Promise<Result>): Promise<Result> {
    this.stopping.signal.throwIfAborted();
    const launch = work();
    this.launches.add(launch);
    return launch.finally(() => this.launches.delete(launch));
  }

  private run(container: Container, restarts = 0): Promise<RunningContainer | undefined> {
    return this.launching(async () => {
      const running = await this.pod?.run(container);
      if (running) this.follow(container, running, restarts);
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
    const running = await this.run(container);
    if (!running) return;
    const exit = await this.runHook(container, container.lifecycle?.postStart).catch((error: unknown) => {
      throw new Error(`the postStart hook of "${container.name}" failed: ${messageOf(error)}`);
    });
    if (exit.code !== 0) throw new Error(`the postStart hook of "${container.name}" ${describeExit(exit)}`);
    const startingUp = this.probe(container, running);
    // As in Kubernetes, what follows a sidecar waits for its startupProbe.
    const failure = isSidecar(container) && (await startingUp);
    if (failure) throw new Error(failure);
  }

  /** Resolves once the container has started up, or with why it has not. Its probes go on from there. */
  private async probe(container: Container, running: RunningContainer): Promise<string | undefined> {
    if (!this.pod) return undefined;
    const probes = new ContainerProbes(this.context, this.pod, container, running);
    const failure = await probes.startUp();
    if (!failure && this.isGame(container) && ownProbe(container.startupProbe)) this.events.gameStartedUp();
    void this.judge(container, running, failure ?? probes.watch());
    return failure;
  }

  /** A game that fails a probe ends its server. Any other container is stopped, and a sidecar then starts again. */
  private async judge(
    container: Container,
    running: RunningContainer,
    verdict: string | Promise<string | undefined>,
  ): Promise<void> {
    const failure = await verdict;
    if (!failure || this.isStopping) return;
    if (this.isGame(container)) return this.events.gameUnhealthy(failure);
    this.context.addNote(`${failure}, so it was ${isSidecar(container) ? "restarted" : "stopped"}`);
    const { terminationGracePeriodSeconds = DEFAULT_GRACE_SECONDS } = this.context.placement.spec.template.spec;
    const graceOver = new Promise<void>((resolve) => {
      const cancel = after(terminationGracePeriodSeconds * 1000, resolve);
      void running.exited.then(cancel);
    });
    await this.end(container, graceOver);
  }

  private async runHook(container: Container, hook: LifecycleHook | undefined): Promise<Exit> {
    const { pod, context } = this;
    const seconds = hook?.sleep?.seconds;
    if (seconds) await new Promise<void>((resolve) => after(seconds * 1000, resolve));
    if (hook?.httpGet && pod && !context.isAttached) {
      // As in Kubernetes, any answer will do. The connection ends with the container at the latest.
      const dial = dialOf(pod, container, context.placement.spec, hook.httpGet.port);
      await httpGet(dial, hook.httpGet, new AbortController().signal);
    }
    const command = hook?.exec?.command;
    return command?.length && pod ? pod.exec(container, command) : { code: 0 };
  }

  private follow(container: Container, running: RunningContainer, restarts = 0): void {
    const startedAt = performance.now();
    this.running.set(container, running);
    void running.exited.then((exit) => {
      this.running.delete(container);
      if (this.isGame(container)) return this.events.gameExited(exit, this.running.size > 0);
      if (this.isStopping) return;
      if (isSidecar(container)) {
        return this.restart(container, performance.now() - startedAt > RESTART.maxMs ? 0 : restarts);
      }
      if (this.containers.includes(container) && exit.code !== 0) {
        this.context.addNote(
          `the container "${container.name}" ${describeExit(exit)}, and only sidecars are restarted`,
        );
      }
    });
  }

  private async restart(sidecar: Container, restarts: number): Promise<void> {
    for (let attempt = restarts; !this.isStopping; attempt++) {
      try {
        await sleep(backOffMs(RESTART, attempt), undefined, { signal: this.stopping.signal });
        const running = await this.run(sidecar, attempt + 1);
        if (running) void this.probe(sidecar, running);
        return;
      } catch (error) {
        if (!this.isStopping)
          this.context.addNote(`the sidecar "${sidecar.name}" did not restart: ${messageOf(error)}`);
      }
    }
  }

  private async shutDown(): Promise<void> {
    await Promise.allSettled([...this.launches, sleep(WATCH_HEAD_START_MS)]);
    const ordinary = [...this.running.keys()].filter((container) => !isSidecar(container));
    await Promise.all(ordinary.map((container) => this.end(container)));
    // The others may need the sidecars, so those stop last, in the reverse of their start order.
    for (const sidecar of this.initContainers.toReversed()) await this.end(sidecar);
    this.cancelKill?.();
    if (this.pod?.files) await this.events.exited(() => this.files());
    await this.pod?.remove().catch((error: unknown) => logError("clean up after a server", error));
    this.events.ended();
  }

  private async end(container: Container, graceOver = this.graceOver): Promise<void> {
    const running = this.running.get(container);
    if (!running) return;
    const preStop = this.runHook(container, container.lifecycle?.preStop).catch((error: unknown) =>
      this.context.addNote(`the preStop hook of "${container.name}" failed: ${messageOf(error)}`),
    );
    await Promise.race([preStop, running.exited, graceOver]);
    running.signal((container.lifecycle?.stopSignal || "SIGTERM") as NodeJS.Signals);
    await Promise.race([running.exited, graceOver]);
    if (this.running.get(container) === running) running.signal("SIGKILL");
    await running.exited;
  }
}
