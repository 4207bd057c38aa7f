import { chmodSync, chownSync, existsSync } from "node:fs";
import type { Socket } from "node:net";
import path from "node:path";
import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../../../protocol/errors.js";
import { everyContainer } from "../../../../protocol/resources/pod-sources.js";
import type { Container } from "../../../../protocol/resources/index.js";
import { getOwn } from "../../../../protocol/resources/json.js";
import type { ProbedPort } from "../../../../protocol/resources/probe-targets.js";
import { comesTrue, isRunning } from "../../../lib/system/index.js";
import { ServerCgroups } from "../cgroups/server-cgroups.js";
import { folderBytes } from "../server-folder.js";
import { COMMAND_VARIABLE } from "../files/command-processes.js";
import type { GameFiles } from "../files/game-files.js";
import type { Command, Exit, Launcher, Pod, PodContext, PortUse, RunningContainer } from "../launcher.js";
import { environmentOf, expand, portVariables } from "../pod/environment.js";
import { createSubPath, createVolumes, makeFixedFolder, memoryFolderOf } from "../pod/volumes.js";
import { guarded } from "../sdk/callers.js";
import { CannotCheck, type Attempt } from "../probes/probing.js";
import type { Listener } from "../sdk/loopback.js";
import { runCommand } from "./command-output.js";
import { confinementOf, writeAccounts } from "./confinement.js";
import { shareFixedPort } from "./fixed-sdk-ports.js";
import { ServerListeners } from "./listeners.js";
import { LogCopier } from "./log-copier.js";
import { memoryWatchOf, type MemoryWatch } from "./memory-limit.js";
import { withEndlessInput } from "./named-pipe.js";
import { DROPPED_OUTPUT, PodOutput } from "./pod-output.js";
import { filesOf } from "./process-files.js";
import { ProcessGroup, send, type GroupOptions } from "./process-group.js";
import { listenAgain, listenAnywhere } from "./sdk-ports.js";
import { ServerMembers, type Membership } from "./server-members.js";
import { SERVER_VARIABLE, type SavedPod } from "./server-processes.js";
import { idOfPort, IS_ROOT, isIdInUse, ServerUsers } from "./server-users.js";
import { ProgramError, startProgram, type Program } from "./start-program.js";
import { temporaryFolderOf, WorkingFolder, workingFolderOf } from "./working-folder.js";

const STRAY_WAIT_MS = 5000;
/** Longer than a reading of the process table is reused. */
const SETTLE_MS = 25;

/** Only the server's group gets in, and cannot replace what the keeper has put there. */
const SERVER_FOLDER_MODE = 0o1770;
const TEMPORARY_FOLDER_MODE = 0o1777;

/** Kubernetes expands no variables in a hook or a user's command, whose `$$` and `$(…)` are meant for a shell. */
const unexpanded = (command: string[]): string[] => command.map((word) => word.replaceAll("$", () => "$$"));

class ProcessPod implements Pod, Membership {
  readonly listeners: Listener[] = [];
  private readonly hooks = new Set<ProcessGroup>();
  readonly output: PodOutput;
  private readonly ports: ServerListeners;
  private readonly members: ServerMembers;
  holdsId = (): boolean => false;

  constructor(
    private readonly context: PodContext,
    readonly cgroups: ServerCgroups | undefined,
    readonly saved: SavedPod = { grpcPort: 0, httpPort: 0, leaders: {} },
  ) {
    this.output = new PodOutput(context, LogCopier.named(saved.copier));
    this.members = new ServerMembers(context, this);
    this.ports = new ServerListeners(context, (socket) => this.members.hold(socket));
  }

  get users(): ServerUsers {
    return new ServerUsers(this.context, this.saved.grpcPort);
  }

  /** Takes only connections that may speak for this server. */
  guard(accept: (socket: Socket) => void): (socket: Socket) => void {
    return guarded(accept, this.context.addNote, (caller) => this.members.areCalling(caller));
  }

  async createFolders(): Promise<void> {
    const { context, users, saved } = this;
    const { container: game, template } = context.placement.spec;
    const user = users.main();
    createVolumes(context, { user, lasting: users.lasting(user), fsGroup: template.spec.securityContext?.fsGroup });
    const copiesBuild = IS_ROOT && users.all().some((each) => !each?.uid);
    for (const container of everyContainer(template.spec)) {
      const work = new WorkingFolder(context, container);
      await work.create(users.of(container), { copiesBuild });
      if (copiesBuild && context.inputs.artifactDir)
        (saved.buildBytes ??= {})[container.name] = await folderBytes(work.path);
      for (const mount of work.mounts) {
        if (!work.hasNamespace || work.isAtMountPath(mount)) continue;
        const where = `it is at .${mount.mountPath} in the game's folder, and is rewritten in command, args and env`;
        context.addNote(`a volume at ${mount.mountPath} would hide the game's folder or its program, so ${where}`);
      }
    }
    if (!user) return;
    writeAccounts(context, users, workingFolderOf(context.folder, game));
    chmodSync(makeFixedFolder(temporaryFolderOf(context.folder)), TEMPORARY_FOLDER_MODE);
    // Last, so that no other game could get in while the keeper was writing there.
    for (const folder of [context.folder, memoryFolderOf(context.folder)].filter((each) => existsSync(each))) {
      chownSync(folder, 0, context.host.abilities?.confines ? users.id : user.gid);
      chmodSync(folder, folder === context.folder ? SERVER_FOLDER_MODE : 0o750);
    }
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
    await this.cgroups?.renew(container);
    const memory = memoryWatchOf(container, this.cgroups);
    const program = this.programOf(container, mapped ?? [], [...(command ?? []), ...args]);
    const start = (input?: number): Promise<ProcessGroup> => this.spawn(container, { ...program, input }, memory);
    const pipe = path.join(this.context.logs.folder, `${name}.stdin`);
    const group = await (container.stdin ? withEndlessInput(pipe, program.user, start) : start());
    this.saved.leaders[name] = group.leader;
    this.context.save(this.saved);
    return group;
  }

  async find(container: Container): Promise<RunningContainer | undefined> {
    const leader = getOwn(this.saved.leaders, container.name);
    if (!leader) return undefined;
    const memory = memoryWatchOf(container, this.cgroups);
    const group = ProcessGroup.adopt(leader, this.groupOptions(memory));
    // Its cgroup knows of a kill for memory that no keeper saw.
    const exit = group ? undefined : memory.explain({});
    return exit?.outOfMemory ? { exited: Promise.resolve(exit), signal() {} } : group;
  }

  async exec(container: Container, command: string[]): Promise<Exit> {
    const hook = await this.spawn(container, this.programOf(container, [], unexpanded(command)));
    this.hooks.add(hook);
    return hook.exited.finally(() => this.hooks.delete(hook));
  }

  async probe(container: Container, command: string[], { signal, begin }: Attempt): Promise<Exit> {
    const start = async (): Promise<ProcessGroup> =>
      this.spawn(container, this.programOf(container, [], command), undefined, DROPPED_OUTPUT);
    const probe = await start().catch((error: unknown) => {
      throw error instanceof ProgramError ? error : new CannotCheck(messageOf(error));
    });
    const kill = (): void => probe.signal("SIGKILL");
    if (signal.aborted) kill();
    signal.addEventListener("abort", kill);
    begin();
    this.hooks.add(probe);
    return probe.exited.finally(() => this.hooks.delete(probe));
  }

  async command(container: Container, command: Command): Promise<Exit> {
    const program = this.programOf(container, [], command.expands ? command.argv : unexpanded(command.argv));
    program.env[COMMAND_VARIABLE] = command.id;
    return runCommand(command, this.context.logs.folder, program.user, async (outputs, input) => {
      const group = await startProgram({ ...program, input }, outputs, { flushOutput: async () => {} });
      this.hooks.add(group);
      void group.exited.then(() => this.hooks.delete(group));
      return group;
    });
  }

  async files(container: Container): Promise<GameFiles> {
    return filesOf(new WorkingFolder(this.context, container), this.users);
  }

  connect(port: ProbedPort, signal: AbortSignal): Promise<Socket> {
    return this.ports.connect(port, signal);
  }

  async connectUdp(port: ProbedPort, signal: AbortSignal): Promise<Duplex> {
    return this.ports.connectUdp(port, signal);
  }

  portUse(): PortUse {
    return this.ports.use();
  }

  async diskBytes({ name }: Container): Promise<number> {
    const { folder, placement } = this.context;
    const bytes = await folderBytes(workingFolderOf(folder, name));
    const temporary = name === placement.spec.container ? await folderBytes(temporaryFolderOf(folder)) : 0;
    return temporary + Math.max(0, bytes - (getOwn(this.saved.buildBytes, name) ?? 0));
  }

  async shareFixedSdkPorts(): Promise<void> {
    const { placement, sdk, hasFixedSdkPorts } = this.context;
    if (!hasFixedSdkPorts) return;
    const { grpcPort, httpPort } = placement.spec.sdkServer;
    const sharer = { id: this.users.id, groups: () => this.groups() };
    this.listeners.push(await shareFixedPort(grpcPort, { ...sharer, accept: sdk.acceptGrpc }));
    this.listeners.push(await shareFixedPort(httpPort, { ...sharer, accept: sdk.acceptHttp }));
  }

  async remove(): Promise<void> {
    for (const hook of this.hooks) hook.signal("SIGKILL");
    await Promise.all([this.cgroups?.remove() ?? sleep(SETTLE_MS), ...[...this.hooks].map(({ exited }) => exited)]);
    await comesTrue(() => {
      const strays = this.members.marked();
      for (const pid of strays) send(pid, "SIGKILL");
      return strays.length === 0;
    }, STRAY_WAIT_MS).finally(() => {
      // Only now, since the port keeps the server's id from being given to another.
      for (const listener of this.listeners) listener.close();
      return this.output.close();
    });
  }

  groups(): number[] {
    return [...Object.values(this.saved.leaders), ...[...this.hooks].map(({ leader }) => leader)].map(({ pid }) => pid);
  }

  private groupOptions(memory?: MemoryWatch): GroupOptions {
    return { memory, flushOutput: () => this.output.flush() };
  }

  private async spawn(
    container: Container,
    program: Program,
    memory?: MemoryWatch,
    outputs: Pick<PodOutput, "open"> = this.output,
  ): Promise<ProcessGroup> {
    return outputs.open(container.name, program.user, (output) =>
      startProgram(program, [output, output], this.groupOptions(memory)),
    );
  }

  /** Mount paths are rewritten only in the manifest's arguments. Those of the host's --image name the host's own files. */
  private programOf(container: Container, ofHost: string[], ofManifest: string[]): Program {
    const { context, saved, users } = this;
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
    const user = users.of(container);
    // A hook or a probe sees the files as its container does, whatever has become of them on the host.
    const leader = getOwn(saved.leaders, container.name);
    const beside = folder.hasNamespace && leader && isRunning(leader) ? leader : undefined;
    if (!beside) for (const mount of folder.mounts) createSubPath(mount, users.lasting(user));
    return {
      argv,
      env: Object.fromEntries(environment),
      cwd: folder.cwd(),
      user,
      confinement: confinementOf(context, folder, users, { beside, cgroups: this.cgroups?.entrances(container) }),
      shownAs: `"${ofHost[0] ?? ofManifest[0]}" for "${container.name}"`,
    };
  }
}

export const processLauncher: Launcher = {
  async open(context) {
    const { host, placement } = context;
    const pod = new ProcessPod(context, host.cgroups && new ServerCgroups(host.cgroups, placement));
    try {
      // A game whose keeper has died has let go of its port, and still has the id that goes with it.
      const isFree = (port: number): boolean => !pod.users.main() || !isIdInUse(idOfPort(port));
      const grpc = await listenAnywhere(context, pod.guard(context.sdk.acceptGrpc), isFree);
      pod.listeners.push(grpc);
      const http = await listenAnywhere(context, pod.guard(context.sdk.acceptHttp));
      pod.listeners.push(http);
      Object.assign(pod.saved, { grpcPort: grpc.port, httpPort: http.port, copier: LogCopier.named().name });
      await pod.shareFixedSdkPorts();
      pod.holdsId = () => true;
      await pod.createFolders();
      return pod;
    } catch (error) {
      await pod.remove();
      throw error;
    }
  },

  async adopt(context, saved) {
    const { host, placement } = context;
    const cgroups = host.cgroups && ServerCgroups.adopt(host.cgroups, placement);
    const pod = new ProcessPod(context, cgroups, saved as SavedPod | undefined);
    pod.output.adopt({ writesToFiles: !pod.saved.copier });
    if (!saved) return pod;
    const grpc = await listenAgain(pod.saved.grpcPort, pod.guard(context.sdk.acceptGrpc));
    pod.listeners.push(grpc);
    pod.holdsId = grpc.isBound;
    pod.listeners.push(await listenAgain(pod.saved.httpPort, pod.guard(context.sdk.acceptHttp)));
    await pod.shareFixedSdkPorts().catch((error: unknown) => context.addNote(messageOf(error)));
    return pod;
  },
};
