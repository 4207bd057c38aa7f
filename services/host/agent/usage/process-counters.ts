/** What each server of the process runtime has used: by its cgroups, or else by its processes. */
import { setImmediate as nextTurn } from "node:timers/promises";
import type { HostCgroups } from "../../../../protocol/messages/host-keeper.js";
import type { Placement } from "../../../../protocol/messages/host-runtime.js";
import { everyContainer } from "../../../../protocol/resources/pod-sources.js";
import {
  GameCgroups,
  GameStore,
  readProcessFile,
  residentBytes,
  serverProcesses,
  type Cgroup,
  type Counters,
  type HostLayout,
  type ServerCounters,
} from "../../keeper/index.js";

/** Linux counts in hundredths of a second here, on every processor. */
const TICK_MICROSECONDS = 10_000;

function ofProcess(pid: number): Counters {
  const stat = readProcessFile(pid, "stat");
  const [user = 0, system = 0] = stat
    .slice(stat.lastIndexOf(")") + 2)
    .split(" ")
    .slice(11, 13)
    .map(Number);
  return {
    at: performance.now(),
    cpuMicroseconds: (user + system) * TICK_MICROSECONDS,
    memoryBytes: residentBytes(pid),
  };
}

/** One that has lost count of its memory has at least what its largest process has. */
function ofCgroup(cgroup: Cgroup, { mayLapse }: HostCgroups): Counters | undefined {
  const counters = cgroup.counters();
  if (!counters || !mayLapse) return counters;
  return { ...counters, memoryBytes: Math.max(counters.memoryBytes, ...cgroup.pids().map(residentBytes)) };
}

export function processCounters(layout: HostLayout): (placements: Placement[]) => Promise<ServerCounters> {
  /** An earlier agent may have been in another cgroup. */
  const places = new WeakMap<Placement, HostCgroups | undefined>();

  function inCgroups(placement: Placement): Map<string, Counters> {
    const { server, spec } = placement;
    if (!places.has(placement))
      places.set(placement, new GameStore(layout.server(server.uid)).read("origin")?.host.cgroups);
    const host = places.get(placement);
    const found = new Map<string, Counters>();
    for (const { name } of everyContainer(spec.template.spec)) {
      const counters = host && ofCgroup(new GameCgroups(host).of(server.uid, name), host);
      if (counters) found.set(name, counters);
    }
    return found;
  }

  return async (placements) => {
    const servers: ServerCounters = new Map();
    for (const placement of placements) {
      servers.set(placement.server.uid, inCgroups(placement));
      // A host with many servers must go on reporting meanwhile.
      await nextTurn();
    }
    const without = new Map([...servers].filter(([, counters]) => counters.size === 0));
    for (const { uid, pid } of without.size > 0 ? serverProcesses(layout) : [])
      without.get(uid)?.set(String(pid), ofProcess(pid));
    return servers;
  };
}
