import { chownSync } from "node:fs";
import type { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../../../protocol/errors.js";
import { everyContainer } from "../../../../protocol/resources/pod-sources.js";
import type { Container } from "../../../../protocol/resources/index.js";
import { getOwn } from "../../../../protocol/resources/json.js";
import { memoryLimitBytes } from "../../../../protocol/resources/pod-requests.js";
import type { ProbedPort } from "../../../../protocol/resources/probe-targets.js";
import { comesTrue, errorCode } from "../../../lib/system/index.js";
import { folderBytes } from "../server-folder.js";
import type { Exit, Launcher, Pod, PodContext, PortUse } from "../launcher.js";
import { environmentOf, expand, portVariables } from "../pod/environment.js";
import { createVolumes } from "../pod/volumes.js";
import type { Attempt } from "../probes/probing.js";
import type { Listener } from "../sdk/loopback.js";
import { shareFixedPort } from "./fixed-sdk-ports.js";
import { ServerListeners, type Listening } from "./listeners.js";
import { LogCopier } from "./log-copier.js";
import { DROPPED_OUTPUT, PodOutput } from "./pod-output.js";
import { ProcessGroup, send, type GroupOptions } from "./process-group.js";
import { hasVariable, holdsSocket, liveProcesses } from "./process-table.js";
import { listenAgain, listenAnywhere } from "./sdk-ports.js";
import { SERVER_VARIABLE, type SavedPod } from "./server-processes.js";
import { WorkingFolder } from "./working-folder.js";

const STRAY_WAIT_MS = 5000;
/** Longer than a reading of the process table is reused. */
const SETTLE_MS = 25;

const SPAWN_PROBLEMS: Record<string, string> = {
  ENOENT: "there is no such program on this host",
  EACCES: "the game's user may not run it: check its permissions, and the agent's --game-user",
  ENOEXEC: "it is not a program for this system",
  E2BIG: "its arguments and variables are too long",
};

class ProcessPod implements Pod {
  readonly listeners: Listener[] = [];
  private readonly hooks = new Set<ProcessGroup>();
  readonly output: PodOutput;
  private readonly ports: ServerListeners;

  constructor(
    private readonly context: PodContext,
    readonly saved: SavedPod = { grpcPort: 0, httpPort: 0, leaders: {} },
  ) {
    this.output = new PodOutput(context, LogCopier.named(saved.copier));
    this.ports = new ServerListeners(context, (socket) => this.holds(socket));
  }

  async run(container: Container): Promise<ProcessGroup | undefined> {
    const { name, image = "", command, args = [] } = container;
    const mapped = command?.length ? undefined : getOwn(this.context.inputs.commands, name);
    if (!command?.length && !mapped) {
      const problem = `the container "${name}" has no command, and this host maps none to its image "${image}"`;
      const remedy = `give it a command, start the host with --image '${image}=COMMAND', or use the container runtime`;
      if (name === this.context.placement.spec.container) throw new Error(`${problem}: ${remedy}`);
      this.context.addNote(`${problem}, so it does not run`);
      return undefined;
    }
    const group = await this.spawn(container, mapped ?? [], [...(command ?? []), ...args], memoryLimitBytes(container));
    this.saved.leaders[name] = group.leader;
    this.context.save(this.saved);
    return group;
  }

  async find(container: Container): Promise<ProcessGroup | undefined> {
    const leader = getOwn(this.saved.leaders, container.name);
    return leader && ProcessGroup.adopt(leader, this.groupOptions(memoryLimitBytes(container)));
  }

  async exec(container: Container, command: string[]): Promise<Exit> {
    // Kubernetes expands no variables in a hook, whose `$$` and `$(…)` are meant for a shell.
    const escaped = command.map((word) => word.replaceAll("$", () => "$$"));
    const hook = await this.spawn(container, [], escaped);
    this.hooks.add(hook);
    return hook.exited.finally(() => this.hooks.delete(hook));
  }

  async probe(container: Container, command: string[], { signal, begin }: Attempt): Promise<Exit> {
    const probe = await this.spawn(container, [], command, undefined, DROPPED_OUTPUT);
    const kill = (): void => probe.signal("SIGKILL");
    if (signal.aborted) kill();
    signal.addEventListener("abort", kill);
    begin();
    this.hooks.add(probe);
    return probe.exited.finally(() => this.hooks.delete(probe));
  }

  connect(port: ProbedPort, signal: AbortSignal): Promise<Socket> {
    return this.ports.connect(port, signal);
  }

  portUse(): PortUse {
    return this.ports.use();
  }

  diskBytes(container: Container): Promise<number> {
    return folderBytes(new WorkingFolder(this.context, container).path);
  }

  async shareFixedSdkPorts(): Promise<void> {
    const { placement, sdk, hasFixedSdkPorts } = this.context;
    if (!hasFixedSdkPorts) return;
    const { grpcPort, httpPort } = placement.spec.sdkServer;
    const groups = (): number[] =>
      [...Object.values(this.saved.leaders), ...[...this.hooks].map(({ leader }) => leader)].map(({ pid }) => pid);
    this.listeners.push(await shareFixedPort(grpcPort, { groups, accept: sdk.acceptGrpc }));
    this.listeners.push(await shareFixedPort(httpPort, { groups, accept: sdk.acceptHttp }));
  }

  async remove(): Promise<void> {
    for (const listener of this.listeners) listener.close();
    for (const hook of this.hooks) hook.signal("SIGKILL");
    await Promise.all([sleep(SETTLE_MS), ...[...this.hooks].map(({ exited }) => exited)]);
    await comesTrue(() => {
      const strays = liveProcesses().filter(({ pid }) => hasVariable(pid, SERVER_VARIABLE, this.context.folder));
      for (const { pid } of strays) send(pid, "SIGKILL");
      return strays.length === 0;
    }, STRAY_WAIT_MS).finally(() => this.output.close());
  }

  /** Where the keeper may not look at a process's files, the socket's user is all that there is to go by. */
  private holds({ uid, inode }: Listening): boolean {
    const groups = Object.values(this.saved.leaders).map(({ pid }) => pid);
    return liveProcesses({ fresh: true })
      .filter(({ pid, group }) => groups.includes(group) || hasVariable(pid, SERVER_VARIABLE, this.context.folder))
      .some(({ pid }) => holdsSocket(pid, inode) ?? uid === this.context.host.user?.uid);
  }

  private groupOptions(memoryLimit?: number): GroupOptions {
    return { memoryLimit, flushOutput: () => this.output.flush() };
  }

  /** Mount paths are rewritten only in the manifest's arguments. Those of the host's --image name the host's own files. */
  private async spawn(
    container: Container,
    ofHost: string[],
    ofManifest: string[],
    memoryLimit?: number,
    outputs: Pick<PodOutput, "open"> = this.output,
  ): Promise<ProcessGroup> {
    const { context, saved } = this;
    const folder = new WorkingFolder(context, container);
    const environment = environmentOf(context, container, {
      defaults: { PATH: context.inputs.path, HOME: folder.path },
      fixed: {
        AGONES_SDK_GRPC_PORT: String(saved.grpcPort),
        AGONES_SDK_HTTP_PORT: String(saved.httpPort),
        ...portVariables(
          context,
          container,
          context.placement.ports.map(({ port }) => port),
        ),
        [SERVER_VARIABLE]: context.folder,
      },
      rewrite: folder.rewrite,
    });
    const argv = [...ofHost, ...ofManifest.map(folder.rewrite)].map((word) => expand(word, environment));
    const options = { ...context.host.user, cwd: folder.cwd(), env: Object.fromEntries(environment) };
    return outputs.open(container.name, async (output) => {
      try {
        return await ProcessGroup.spawn(
          argv,
          { ...options, stdio: ["ignore", output, output] },
          this.groupOptions(memoryLimit),
        );
      } catch (error) {
        const code = errorCode(error) ?? "an unknown error";
        const problem = getOwn(SPAWN_PROBLEMS, code) ?? code;
        throw new Error(`cannot run "${ofHost[0] ?? ofManifest[0]}" for "${container.name}": ${problem}`, {
          cause: error,
        });
      }
    });
  }
}

export const processLauncher: Launcher = {
  async open(context) {
    const pod = new ProcessPod(context);
    try {
      const grpc = await listenAnywhere(context, context.sdk.acceptGrpc);
      pod.listeners.push(grpc);
      const http = await listenAnywhere(context, context.sdk.acceptHttp);
      pod.listeners.push(http);
      Object.assign(pod.saved, { grpcPort: grpc.port, httpPort: http.port, copier: LogCopier.named().name });
      await pod.shareFixedSdkPorts();
      const { user } = context.host;
      createVolumes(context, user);
      for (const container of everyContainer(context.placement.spec.template.spec))
        await new WorkingFolder(context, container).create(user);
      // Last, so that no other game of this user could get in while the keeper was writing there.
      if (user) chownSync(context.folder, user.uid, user.gid);
      return pod;
    } catch (error) {
      await pod.remove();
      throw error;
    }
  },

  async adopt(context, saved) {
    const pod = new ProcessPod(context, saved as SavedPod | undefined);
    pod.output.adopt({ writesToFiles: !pod.saved.copier });
    if (!saved) return pod;
    pod.listeners.push(await listenAgain(pod.saved.grpcPort, context.sdk.acceptGrpc));
    pod.listeners.push(await listenAgain(pod.saved.httpPort, context.sdk.acceptHttp));
    await pod.shareFixedSdkPorts().catch((error: unknown) => context.addNote(messageOf(error)));
    return pod;
  },
};
