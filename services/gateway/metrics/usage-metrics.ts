/** By host and by fleet, from the hosts' own sums. A series for each server would grow with every match. */
import type { FleetUse, UsageReply } from "../../../protocol/messages/host-usage.js";
import type { GatewayContext } from "../context.js";
import { askHosts, sum } from "../usage/read-usage.js";
import { fleetLabels } from "./catalogue.js";
import type { Exposition, MetricLabels } from "./exposition.js";

/** Longer than the usual intervals between scrapes, so that CPU use is the mean since the last reading. */
const WINDOW_MS = 150_000;

function addAmounts(
  scrape: Exposition,
  of: "host" | "fleet",
  labels: MetricLabels,
  byType: Record<string, UsageReply["used"]>,
): void {
  for (const [type, { cpuMillis, memoryBytes }] of Object.entries(byType)) {
    scrape.add(`stadion_${of}_cpu_cores`, { ...labels, type }, cpuMillis / 1000);
    scrape.add(`stadion_${of}_memory_bytes`, { ...labels, type }, memoryBytes);
  }
}

function addFleet(scrape: Exposition, labels: MetricLabels, onHosts: FleetUse[]): void {
  const most = (key: keyof FleetUse["max"]): number => Math.max(...onHosts.map(({ max }) => max[key] ?? 0));
  const servers = onHosts.reduce((count, each) => count + each.servers, 0);
  scrape.add("stadion_fleet_servers_measured", labels, servers);
  addAmounts(scrape, "fleet", labels, {
    used: sum(onHosts.map(({ used }) => used)),
    max: { cpuMillis: most("cpuMillis"), memoryBytes: most("memoryBytes") },
    requested: sum(onHosts.map(({ requests }) => requests)),
  });
  if (onHosts.some(({ max }) => max.throttled !== undefined))
    scrape.add("stadion_fleet_cpu_throttled_ratio", labels, most("throttled"));
}

export async function addUsage(scrape: Exposition, context: GatewayContext): Promise<void> {
  // A stranger is not told the hosts' names, and cannot put them all to work.
  if (scrape.isAnonymous) return;
  const real = [...context.model.list("Host")].filter(({ data }) => data.status.runtime !== "simulated");
  const names = real.map(({ name }) => name);
  const fleets = new Map<string, { labels: MetricLabels; onHosts: FleetUse[] }>();
  for (const [host, reading] of await askHosts(context, names, { windowMs: WINDOW_MS })) {
    scrape.add("stadion_host_usage_known", { host }, typeof reading !== "string");
    if (typeof reading === "string") continue;
    const games = sum(reading.fleets.map(({ used }) => used));
    addAmounts(scrape, "host", { host }, { used: reading.used, games, total: reading.machine });
    for (const fleet of reading.fleets) {
      const labels = fleetLabels(fleet.namespace, fleet.name);
      const key = JSON.stringify(labels);
      if (!fleets.get(key)?.onHosts.push(fleet)) fleets.set(key, { labels, onHosts: [fleet] });
    }
  }
  for (const { labels, onHosts } of fleets.values()) addFleet(scrape, labels, onHosts);
}
