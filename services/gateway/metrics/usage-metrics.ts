import type { HostUsage, ServerUsage } from "../../../protocol/usage.js";
import type { GatewayContext } from "../context.js";
import { readHostUsage, readServerUsage } from "../usage/read-usage.js";
import { fleetLabels } from "./catalogue.js";
import type { Exposition } from "./exposition.js";

/** Longer than the usual intervals between scrapes, so that CPU use is the mean since the last one. */
const WINDOW_MS = 150_000;

function addHost(
  scrape: Exposition,
  { name: host, cpuMillis, memoryBytes, machine, games, requests }: HostUsage,
): void {
  scrape.add("stadion_host_usage_known", { host }, cpuMillis !== null);
  if (cpuMillis === null || memoryBytes === null || !machine || !games) return;
  scrape.addEach("stadion_host_cpu_cores", { host }, "type", {
    used: cpuMillis / 1000,
    games: games.cpuMillis / 1000,
    requested: requests.cpuMillis / 1000,
    total: machine.cpuMillis / 1000,
  });
  scrape.addEach("stadion_host_memory_bytes", { host }, "type", {
    used: memoryBytes,
    games: games.memoryBytes,
    requested: requests.memoryBytes,
    total: machine.memoryBytes,
  });
}

/** By fleet, since a series for each server would grow with every match. `max` shows the one that stands out. */
function addFleet(scrape: Exposition, servers: ServerUsage[]): void {
  const labels = fleetLabels(servers[0]?.namespace ?? "", servers[0]?.fleet);
  const known = servers.filter(({ unknown }) => unknown === undefined);
  scrape.add("stadion_fleet_servers_unmeasured", labels, servers.length - known.length);
  if (known.length === 0) return;
  const sum = (of: (server: ServerUsage) => number | null): number =>
    known.reduce((total, each) => total + (of(each) ?? 0), 0);
  const max = (of: (server: ServerUsage) => number | null | undefined): number =>
    known.reduce((most, each) => Math.max(most, of(each) ?? 0), 0);
  scrape.addEach("stadion_fleet_cpu_cores", labels, "type", {
    used: sum(({ cpuMillis }) => cpuMillis) / 1000,
    max: max(({ cpuMillis }) => cpuMillis) / 1000,
    requested: sum(({ requests }) => requests.cpuMillis) / 1000,
  });
  scrape.addEach("stadion_fleet_memory_bytes", labels, "type", {
    used: sum(({ memoryBytes }) => memoryBytes),
    max: max(({ memoryBytes }) => memoryBytes),
    requested: sum(({ requests }) => requests.memoryBytes),
  });
  if (known.every(({ throttled }) => throttled === undefined)) return;
  scrape.add(
    "stadion_fleet_cpu_throttled_ratio",
    labels,
    max(({ throttled }) => throttled),
  );
}

export async function addUsage(scrape: Exposition, context: GatewayContext): Promise<void> {
  // A stranger is not told the hosts' names, and cannot put them all to work.
  if (scrape.isAnonymous) return;
  const [hosts, servers] = await Promise.all([
    readHostUsage(context, undefined, WINDOW_MS),
    readServerUsage(context, {}, WINDOW_MS),
  ]);
  for (const host of hosts) addHost(scrape, host);
  const fleets = new Map<string, ServerUsage[]>();
  for (const server of servers) {
    const key = `${server.namespace}/${server.fleet ?? "none"}`;
    if (!fleets.get(key)?.push(server)) fleets.set(key, [server]);
  }
  for (const fleet of fleets.values()) addFleet(scrape, fleet);
}
