import { KEEPER_SILENT, type HostHeartbeat, type Room } from "../../protocol/messages/host-reports.js";
import type { HostData } from "../../protocol/records/index.js";
import type { HostResources } from "../../protocol/resources/index.js";

function resourcesOf({ ports, cpuMillis, memoryBytes }: Room): HostResources {
  return { ports: Object.values(ports).reduce((sum, count) => sum + count, 0), cpuMillis, memoryBytes };
}

export function statusFrom(heartbeat: HostHeartbeat, before?: HostData["status"]): HostData["status"] {
  const { labels, runtime, servers, heldServers, version, problem, ping, unread } = heartbeat;
  const { retirement, spotNotice, spotProblem } = heartbeat;
  const { cgroups, whyNoCgroups } = heartbeat.abilities ?? {};
  const room = { capacity: resourcesOf(heartbeat.capacity), free: resourcesOf(heartbeat.free) };
  return {
    address: heartbeat.address ?? before?.address ?? "",
    labels,
    runtime,
    ...room,
    servers,
    heldServers,
    version,
    // A keeper that is late for a moment is not worth a write. If that lasts, the host becomes Silent.
    ...(problem && problem.code !== KEEPER_SILENT && { problem }),
    ...(ping && { ping }),
    ...(retirement && { retirement: retirement.waitsFor }),
    ...(spotNotice && { spotNotice }),
    ...(spotProblem && { spotProblem }),
    ...(unread && { unread }),
    ...(heartbeat.machine && { machine: heartbeat.machine }),
    ...(cgroups && { cgroups }),
    ...(whyNoCgroups && { whyNoCgroups }),
    ...(!heartbeat.addedLabels && { takesNoLabels: true }),
  };
}
