/** What a host's containers have used, as their engine counts it. The agent may not see their cgroups. */
import path from "node:path";
import { fromToken } from "../../../../protocol/subjects.js";
import type { Counters, ServerCounters } from "../cgroups/cgroup.js";
import { LABELS, RELAY } from "./configs.js";
import type { Engine } from "./engine.js";
import { containersLabelled } from "./leftovers.js";

/** An engine leaves out what it cannot count. */
interface Stats {
  cpu_stats?: {
    cpu_usage?: { total_usage?: number };
    throttling_data?: { periods?: number; throttled_periods?: number };
  };
  memory_stats?: { usage?: number; stats?: { total_inactive_file?: number; inactive_file?: number } | null };
}

async function countersOf({ api }: Engine, id: string): Promise<Counters | undefined> {
  // Without "one-shot", the engine would take two readings itself.
  const answer: Stats | Buffer = await api.getContainer(id).stats({ stream: false, "one-shot": true });
  // Podman does not say that this answer is JSON.
  const stats = Buffer.isBuffer(answer) ? (JSON.parse(answer.toString()) as Stats) : answer;
  const { cpu_usage: cpu, throttling_data: { periods: all = 0, throttled_periods: throttled = 0 } = {} } =
    stats.cpu_stats ?? {};
  const { usage, stats: parts } = stats.memory_stats ?? {};
  if (!cpu?.total_usage || !usage) return undefined;
  return {
    at: performance.now(),
    cpuMicroseconds: cpu.total_usage / 1000,
    memoryBytes: Math.max(0, usage - (parts?.total_inactive_file ?? parts?.inactive_file ?? 0)),
    periods: all > 0 ? { all, throttled } : undefined,
  };
}

/** Without the relays, which count against no limit of a server's. What the engine does not tell is left out. */
export async function containerCounters(engine: Engine, gamesFolder: string): Promise<ServerCounters> {
  const all = await containersLabelled(engine, LABELS.host, gamesFolder).catch(() => []);
  const running = all.filter(({ State, Labels }) => State === "running" && Labels[LABELS.container] !== RELAY);
  const counted = await Promise.all(running.map(({ Id }) => countersOf(engine, Id).catch(() => undefined)));
  const servers: ServerCounters = new Map();
  const incomplete: string[] = [];
  for (const [index, { Id, Labels }] of running.entries()) {
    const [uid, counters] = [fromToken(path.basename(Labels[LABELS.folder] ?? "")), counted[index]];
    if (counters) servers.set(uid, (servers.get(uid) ?? new Map<string, Counters>()).set(Id, counters));
    else incomplete.push(uid);
  }
  for (const uid of incomplete) servers.delete(uid);
  return servers;
}
