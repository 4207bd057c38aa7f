import { messageOf } from "../../../../protocol/errors.js";
import type { HostCgroups } from "../../../../protocol/messages/host-keeper.js";
import type { Placement } from "../../../../protocol/messages/host-runtime.js";
import type { Container } from "../../../../protocol/resources/index.js";
import {
  cpuLimitMillis,
  memoryLimitBytes,
  resourceRequests,
  withPodLimits,
} from "../../../../protocol/resources/pod-requests.js";
import { everyContainer } from "../../../../protocol/resources/pod-sources.js";
import { comesTrue } from "../../../lib/system/index.js";
import { attempt, logError } from "../error-log.js";
import type { Cgroup, Limits } from "./cgroup.js";
import { GameCgroups } from "./game-cgroups.js";

const EMPTY_WAIT_MS = 10_000;

/** The game's container also gets what the Pod requests beyond its containers. */
export function limitsOf({ spec }: Pick<Placement, "spec">, name: string): Limits {
  const pod = spec.template.spec;
  const containers = everyContainer(pod).filter((each) => each.name === name);
  const [limited] = containers.map((each) => withPodLimits(each, pod));
  const beyond = resourceRequests(pod).cpuMillis - resourceRequests({ ...pod, resources: undefined }).cpuMillis;
  return {
    cpuRequestMillis: resourceRequests({ containers }).cpuMillis + (name === spec.container ? beyond : 0),
    cpuLimitMillis: limited && cpuLimitMillis(limited),
    memoryLimitBytes: limited && memoryLimitBytes(limited),
  };
}

/** One server's cgroups in its keeper. Each holds a container with its hooks, its probes and users' commands. */
export class ServerCgroups {
  private static readonly live = new Set<ServerCgroups>();
  private readonly host: GameCgroups;
  private readonly byName: Map<string, Cgroup>;
  /** Containers whose memory limit was off for a while. The kernel no longer counts what they had taken by then. */
  private readonly lapsed = new Set<string>();
  private isRemoved = false;

  constructor(
    host: HostCgroups,
    private readonly placement: Placement,
  ) {
    const { server, spec } = placement;
    this.host = new GameCgroups(host);
    this.byName = new Map(everyContainer(spec.template.spec).map(({ name }) => [name, this.host.of(server.uid, name)]));
  }

  /** Undefined if the server was started without cgroups, or the machine has restarted since. */
  static adopt(host: HostCgroups, placement: Placement): ServerCgroups | undefined {
    const found = new ServerCgroups(host, placement);
    if (![...found.byName.values()].some((cgroup) => cgroup.exists())) return void found.remove();
    ServerCgroups.live.add(found);
    found.restoreLimits();
    return found;
  }

  /** For when an agent has started: under systemd before 254, its unit has lifted every limit to let it. */
  static restoreAllLimits(): void {
    for (const each of ServerCgroups.live) each.restoreLimits();
  }

  of({ name }: Container): Cgroup {
    return this.host.of(this.placement.server.uid, name);
  }

  /** A sidecar that starts again gets a new one, without the processes and the kills of its last run. */
  async renew(container: Container): Promise<void> {
    if (this.of(container).exists()) await this.empty([this.of(container)]);
    this.lapsed.delete(container.name);
  }

  /** The files by which a process joins the container's cgroup, which is made if need be. */
  entrances(container: Container): string[] {
    if (this.isRemoved) throw new Error("the server has ended");
    const cgroup = this.of(container);
    ServerCgroups.live.add(this);
    try {
      if (!cgroup.exists()) this.host.create(cgroup, limitsOf(this.placement, container.name));
    } catch (error) {
      // Or the next process would join one that lacks its limits.
      this.host.remove(cgroup);
      const problem = `cannot make a cgroup for "${container.name}" (${messageOf(error)})`;
      throw new Error(`${problem}: restart the host's agent, which sets its cgroups up again`, { cause: error });
    }
    return cgroup.entrances;
  }

  /** Whether the kernel has counted all of the container's memory against its limit. */
  holdsMemoryLimit(container: Container): boolean {
    this.noteLapse(container.name, this.of(container));
    return !this.lapsed.has(container.name);
  }

  pids(): number[] {
    return [...this.byName.values()].flatMap((cgroup) => cgroup.pids());
  }

  /** Kills whatever is left. Never rejects. */
  async remove(): Promise<void> {
    this.isRemoved = true;
    ServerCgroups.live.delete(this);
    await this.empty([...this.byName.values()]);
  }

  private async empty(cgroups: Cgroup[]): Promise<void> {
    const isGone = (cgroup: Cgroup): boolean => {
      attempt("kill a server's processes", () => cgroup.kill());
      return this.host.remove(cgroup);
    };
    if (await comesTrue(() => cgroups.map(isGone).every(Boolean), EMPTY_WAIT_MS)) return;
    logError(
      "remove a server's cgroup",
      "a process has been killed and is still there, so the agent tries again later",
    );
  }

  private noteLapse(name: string, cgroup: Cgroup): void {
    if (!cgroup.hasMemoryLimit()) this.lapsed.add(name);
  }

  private restoreLimits(): void {
    for (const [name, cgroup] of this.byName) {
      if (!cgroup.exists()) continue;
      attempt("set a server's limits again", () => {
        this.noteLapse(name, cgroup);
        this.host.create(cgroup, limitsOf(this.placement, name));
      });
    }
  }
}
