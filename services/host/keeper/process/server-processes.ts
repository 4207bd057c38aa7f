/** Finds servers' processes by their environment and their cgroups, which is all that is left once a keeper and its files are gone. */
import path from "node:path";
import type { HostCgroups } from "../../../../protocol/messages/host-keeper.js";
import type { Placement } from "../../../../protocol/messages/host-runtime.js";
import { everyContainer } from "../../../../protocol/resources/pod-sources.js";
import { fromToken } from "../../../../protocol/subjects.js";
import { identify, statOnLinux, type ProcessIdentity } from "../../../lib/system/index.js";
import { GameCgroups } from "../cgroups/game-cgroups.js";
import type { HostLayout } from "../layout.js";
import { send } from "./process-group.js";
import { liveProcesses, readProcessFile, sharesOurProcesses, type ProcessEntry } from "./process-table.js";
import { workingFolderOf } from "./working-folder.js";

/** Names the server's folder. It also marks every process of the server, even one that has left its group. */
export const SERVER_VARIABLE = "STADION_SERVER_DIR";

export interface SavedPod {
  grpcPort: number;
  httpPort: number;
  leaders: Record<string, ProcessIdentity>;
  /** The name of the log copier. Absent for a game that writes straight to its log. */
  copier?: string;
  /** By container: the size of its copy of the build, which does not count against its limit. */
  buildBytes?: Record<string, number>;
}

interface ServerProcess extends ProcessEntry {
  uid: string;
  variable(name: string): string | undefined;
}

export function serverProcesses({ games }: HostLayout, cgroups?: HostCgroups): ServerProcess[] {
  const all = cgroups ? [...new GameCgroups(cgroups).all()] : [];
  const uids = new Map(
    all.flatMap(([uid, own]) => own.flatMap((each) => each.pids().map((pid) => [pid, uid] as const))),
  );
  return liveProcesses({ fresh: true }).flatMap((entry) => {
    const environment = readProcessFile(entry.pid, "environ").split("\0");
    const variable = (name: string): string | undefined =>
      environment.find((pair) => pair.startsWith(`${name}=`))?.slice(name.length + 1);
    const uid = uids.get(entry.pid);
    if (uid !== undefined) return { ...entry, uid, variable };
    const folder = variable(SERVER_VARIABLE);
    const isOurs = folder !== undefined && path.dirname(folder) === games && sharesOurProcesses(entry.pid);
    return isOurs ? { ...entry, uid: fromToken(path.basename(folder)), variable } : [];
  });
}

export function serversWithProcesses(layout: HostLayout, cgroups?: HostCgroups): string[] {
  return [...new Set(serverProcesses(layout, cgroups).map(({ uid }) => uid))];
}

export function killProcessesOf(layout: HostLayout, uids: string[], cgroups?: HostCgroups): void {
  for (const { pid, uid } of uids.length > 0 ? serverProcesses(layout, cgroups) : [])
    if (uids.includes(uid)) send(pid, "SIGKILL");
}

/** What the launcher had saved. A container is known by its HOME. If the template set that, the game is the oldest left. */
export function findPod(layout: HostLayout, { server, spec }: Placement, cgroups?: HostCgroups): SavedPod | undefined {
  const ageOf = ({ pid }: ProcessEntry): number => Number(statOnLinux(pid)?.ticksSinceBoot ?? Infinity);
  const groups = serverProcesses(layout, cgroups)
    .filter(({ uid, pid, group }) => uid === server.uid && pid === group)
    .sort((left, right) => ageOf(left) - ageOf(right));
  const named = new Map(
    everyContainer(spec.template.spec).map(({ name }) => {
      const home = workingFolderOf(layout.game(server.uid), name);
      return [name, groups.find(({ variable }) => variable("HOME") === home)];
    }),
  );
  const game = named.get(spec.container) ?? groups.find((each) => ![...named.values()].includes(each));
  if (!game) return undefined;
  const leaders: SavedPod["leaders"] = {};
  for (const [name, found] of named.set(spec.container, game)) {
    const leader = found && identify(found.pid);
    if (leader) leaders[name] = leader;
  }
  const portOf = (name: string): number => Number(game.variable(name)) || 0;
  return { grpcPort: portOf("AGONES_SDK_GRPC_PORT"), httpPort: portOf("AGONES_SDK_HTTP_PORT"), leaders };
}
