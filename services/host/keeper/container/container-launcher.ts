import { rm } from "node:fs/promises";
import type { Socket } from "node:net";
import path from "node:path";
import type { Duplex } from "node:stream";
import type { ContainerCreateOptions } from "dockerode";
import { StadionError } from "../../../../protocol/errors.js";
import { everyContainer } from "../../../../protocol/resources/pod-sources.js";
import type { Container } from "../../../../protocol/resources/index.js";
import { getOwn } from "../../../../protocol/resources/json.js";
import type { ProbedPort } from "../../../../protocol/resources/probe-targets.js";
import type { GameFiles } from "../files/game-files.js";
import { withVolumes } from "../files/with-volumes.js";
import type { Command, Exit, Launcher, Pod, PodContext } from "../launcher.js";
import { expand } from "../pod/environment.js";
import { describeExit, withoutSecrets } from "../pod/exits.js";
import { createVolumes, memoryFolderOf, mountsOf, volumesFolderOf } from "../pod/volumes.js";
import { CannotCheck, type Attempt } from "../probes/probing.js";
import {
  cleanerConfig,
  containerConfig,
  hostnameOf,
  innerPorts,
  LABELS,
  RELAY,
  relayConfig,
  relayImageOf,
  socketFolderOf,
} from "./configs.js";
import { ContainerFiles } from "./container-files.js";
import { EngineContainer } from "./engine-container.js";
import { engineAt, engineProblem, engineSocket, statusOf, type Engine } from "./engine.js";
import { provideImage } from "./images.js";
import { containersLabelled, removeContainer, removeContainers } from "./leftovers.js";
import { forPodman, isPodman } from "./podman.js";
import { listenForRelay, type SdkSockets } from "./sdk-sockets.js";

const RELAY_WAIT_SECONDS = 60;

interface Saved {
  /** A later keeper may have another environment. */
  socket: string;
  /** By container, the relay too. */
  ids: Record<string, string>;
}

class ContainerPod implements Pod {
  private readonly started = new Map<string, EngineContainer>();
  private sockets?: SdkSockets;

  constructor(
    private readonly context: PodContext,
    private readonly engine: Engine,
    private readonly ids: Saved["ids"] = {},
  ) {}

  async open(): Promise<void> {
    const { context, engine } = this;
    createVolumes(context, { fsGroup: context.placement.spec.template.spec.securityContext?.fsGroup });
    // All before any starts, so that no pull counts against the game's health.
    await provideImage(engine, context, { image: relayImageOf(context), imagePullPolicy: "IfNotPresent" });
    for (const container of everyContainer(context.placement.spec.template.spec))
      await provideImage(engine, context, container);
    this.sockets = await listenForRelay(socketFolderOf(context), context.sdk);
    const relay = await this.start(RELAY, relayConfig(context));
    await this.untilReady(relay, this.sockets);
    this.dependOn(relay);
  }

  /** Asks the engine nothing, so that matches are adopted while it is away. */
  async resume(): Promise<void> {
    const relay = this.follow(RELAY);
    if (!relay) return;
    this.sockets = await listenForRelay(socketFolderOf(this.context), this.context.sdk);
    this.dependOn(relay);
  }

  async run(container: Container): Promise<EngineContainer> {
    const { name, image = "" } = container;
    const { context, engine } = this;
    const [{ Config }, onPodman] = await Promise.all([engine.api.getImage(image).inspect(), isPodman(engine)]).catch(
      (error: unknown) => {
        throw this.failure(`read the image of "${name}"`, error);
      },
    );
    const config = containerConfig(context, container, this.ids[RELAY] ?? "", Config);
    return this.start(name, onPodman ? forPodman(config, hostnameOf(context)) : config);
  }

  async find({ name }: Container): Promise<EngineContainer | undefined> {
    return this.follow(name);
  }

  async exec({ name }: Container, command: string[]): Promise<Exit> {
    try {
      return (await this.started.get(name)?.exec(command)) ?? {};
    } catch (error) {
      throw this.failure(`run a hook in "${name}"`, error);
    }
  }

  async probe({ name }: Container, command: string[], attempt: Attempt): Promise<Exit> {
    const container = this.started.get(name);
    if (!container) throw new CannotCheck("its container was not found");
    try {
      const environment = await container.environment();
      const argv = command.map((word) => expand(word, environment));
      return await container.probe(argv, attempt);
    } catch (error) {
      // An engine that is away says nothing about the game.
      if (statusOf(error) === undefined) throw new CannotCheck("the container engine did not answer");
      throw this.failure("run its command", error);
    }
  }

  async command({ name }: Container, command: Command): Promise<Exit> {
    try {
      const container = this.started.get(name);
      const environment = command.expands ? await container?.environment() : undefined;
      const argv = environment ? command.argv.map((word) => expand(word, environment)) : command.argv;
      return (await container?.command({ ...command, argv })) ?? {};
    } catch (error) {
      throw new StadionError("NotApplicable", this.failure(`run it in "${name}"`, error).message);
    }
  }

  async files(container: Container): Promise<GameFiles> {
    const id = getOwn(this.ids, container.name);
    if (id === undefined) throw new StadionError("NotFound", `the container "${container.name}" has not started`);
    const inEngine = this.engine.api.getContainer(id);
    const { Config } = await inEngine.inspect().catch((error: unknown) => {
      throw new StadionError("NotApplicable", this.failure("find its working folder", error).message);
    });
    const workingDir = path.resolve("/", Config.WorkingDir ?? "");
    return withVolumes(workingDir, mountsOf(this.context, container), () => new ContainerFiles(inEngine, workingDir));
  }

  async connect({ index = -1, number = 0 }: ProbedPort, signal: AbortSignal): Promise<Socket> {
    if (!this.sockets) throw new CannotCheck("the server has no relay");
    return this.sockets.dials.connect(innerPorts(this.context.placement)[index] ?? number, signal);
  }

  async connectUdp({ index = -1, number = 0 }: ProbedPort, signal: AbortSignal): Promise<Duplex> {
    if (!this.sockets) throw new CannotCheck("the server has no relay");
    return this.sockets.dials.connectUdp(innerPorts(this.context.placement)[index] ?? number, signal);
  }

  async diskBytes({ name }: Container): Promise<number> {
    return (await this.started.get(name)?.diskBytes()) ?? 0;
  }

  async remove(): Promise<void> {
    this.sockets?.close();
    this.sockets = undefined;
    await this.removeContainers();
    await Promise.all([...this.started.values()].map(({ exited }) => exited));
    for (const volumes of [volumesFolderOf, memoryFolderOf]) await this.empty(volumes(this.context.folder));
  }

  private async empty(volumes: string): Promise<void> {
    try {
      await rm(volumes, { recursive: true, force: true });
    } catch {
      // A keeper that is not root cannot empty a folder that a container's user has made.
      await (
        await this.start("CLEANER", cleanerConfig(this.context, volumes))
      ).exited;
      await this.removeContainers();
    }
  }

  /** By label, which also finds one whose keeper died before it had the id. */
  private async removeContainers(): Promise<void> {
    await removeContainers(this.engine, await containersLabelled(this.engine, LABELS.folder, this.context.folder));
  }

  private async start(part: string, { name = "", ...config }: ContainerCreateOptions): Promise<EngineContainer> {
    const { engine, context, ids } = this;
    try {
      // A sidecar's earlier run has the name.
      if (getOwn(ids, part)) await removeContainer(engine, name);
      // Given plain options, dockerode would repeat them all in the URL, and Secrets with them.
      const created = await engine.api.createContainer({ _query: { name }, _body: config } as ContainerCreateOptions);
      ids[part] = created.id;
      context.save({ socket: engine.socket, ids } satisfies Saved);
      await created.start();
      return this.track(part, created.id);
    } catch (error) {
      throw this.failure(part === RELAY ? "set up the server's network" : `start the container "${part}"`, error);
    }
  }

  private follow(part: string): EngineContainer | undefined {
    const id = getOwn(this.ids, part);
    return id === undefined ? undefined : this.track(part, id);
  }

  private track(part: string, id: string): EngineContainer {
    const { logs, folder } = this.context;
    const append = (frames: Buffer[]): void => logs.append(part, Buffer.concat(frames));
    const log = { append, bookmark: path.join(folder, `${part}.logged`) };
    const container = new EngineContainer(this.engine, id, log);
    this.started.set(part, container);
    return container;
  }

  private async untilReady(relay: EngineContainer, { relayIsReady }: SdkSockets): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    const problem = await Promise.race([
      relayIsReady,
      relay.exited.then((exit) => `${describeExit(exit)} (${this.context.logs.lastLines(RELAY)})`),
      new Promise<string>((resolve) => {
        timer = setTimeout(resolve, RELAY_WAIT_SECONDS * 1000, `did not answer in ${RELAY_WAIT_SECONDS} s`);
      }),
    ]).finally(() => clearTimeout(timer));
    if (!problem) return;
    const remedy = "the engine must share this host's folders, and --relay-image must have Node.js 20 or newer";
    throw new Error(`the SDK relay ${problem}: ${remedy}`);
  }

  /** The engine takes the network and its ports away with the relay, and a new relay would not bring them back. */
  private dependOn(relay: EngineContainer): void {
    void relay.exited.then((exit) => {
      if (!this.sockets) return;
      this.context.addNote(`the container that held the server's network ${describeExit(exit)}`);
      for (const container of this.started.values()) container.signal("SIGKILL");
    });
  }

  private failure(doing: string, error: unknown): Error {
    // The engine quotes a command that it cannot run, after its variables were expanded.
    return new Error(`cannot ${doing}: ${withoutSecrets(engineProblem(this.engine, error), this.context.inputs)}`);
  }
}

export const containerLauncher: Launcher = {
  async open(context) {
    const engine = await engineAt(engineSocket(process.env));
    const pod = new ContainerPod(context, engine);
    try {
      await pod.open();
      return pod;
    } catch (error) {
      // What cannot be removed now, the agent removes later.
      await pod.remove().catch(() => {});
      throw new Error(engineProblem(engine, error), { cause: error });
    }
  },

  async adopt(context, saved) {
    const { socket = engineSocket(process.env), ids } = (saved ?? {}) as Partial<Saved>;
    const pod = new ContainerPod(context, await engineAt(socket), ids);
    await pod.resume();
    return pod;
  },
};
