import { isFailure } from "../../../protocol/errors.js";
import { newHistogram, observe, type Histogram } from "../../../protocol/histogram.js";
import type { AllocationReply } from "../../../protocol/messages/index.js";
import { FLEET_LABEL } from "../../../protocol/resources/index.js";
import type { ObservedSupervisor, SupervisorStats } from "../../../protocol/supervisor-metrics.js";
import type { ReadModel } from "../read-model/read-model.js";
import { fleetLabels } from "./catalogue.js";
import type { Exposition, MetricLabels } from "./exposition.js";

interface AllocationSeries {
  labels: MetricLabels;
  seconds: Histogram;
  /** When a scrape last found that it had grown. */
  grownAt?: number;
}

/** Agones' buckets, after three smaller ones: otherwise nearly all of Stadion's answers would be in the first. */
const SECONDS_BOUNDS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2, 3];
/** Callers choose the names, even of fleets that do not exist. */
const ALLOCATION_SERIES_MAX = 10_000;
const UNUSED_SERIES_MS = 3_600_000;

const STATUSES = ["Allocated", "UnAllocated", "error"];

function seriesKey(namespace: string, fleet: string, status: string, isAcrossClusters: boolean): string {
  return `${namespace}/${fleet}/${status}/${isAcrossClusters}`;
}

function observeSupervisor(supervisor: ObservedSupervisor, model: ReadModel | undefined): (scrape: Exposition) => void {
  const allocations = new Map<string, AllocationSeries>();
  const commitSeconds = newHistogram(SECONDS_BOUNDS);
  const dropped = { matches: 0, audit: 0 };
  const moves = { taken: 0, released: 0, lost: 0 };
  let [committedBytes, refusedBusy] = [0, 0];

  function seriesOf(namespace: string, fleet: string, status: string, isAcrossClusters: boolean): AllocationSeries {
    const key = seriesKey(namespace, fleet, status, isAcrossClusters);
    const known = allocations.get(key);
    if (known) return known;
    if (allocations.size >= ALLOCATION_SERIES_MAX && namespace !== "")
      return seriesOf("", "", status, isAcrossClusters);
    const labels = {
      ...fleetLabels(namespace, fleet),
      cluster_name: "none",
      is_multicluster: String(isAcrossClusters),
      status,
    };
    const series = { labels, seconds: newHistogram(SECONDS_BOUNDS) };
    allocations.set(key, series);
    return series;
  }

  function forgetFleet(namespace: string, fleet: string): void {
    for (const status of STATUSES)
      for (const isAcrossClusters of [false, true])
        allocations.delete(seriesKey(namespace, fleet, status, isAcrossClusters));
  }

  model?.subscribe({
    changed(kind, before, after) {
      if (kind === "Fleet" && before && !after) forgetFleet(before.namespace, before.name);
    },
    reset() {},
  });

  /** Without a gateway, a process learns that a fleet has gone only from its pool. Later refusals are counted afresh. */
  let closed = new Set<string>();
  function forgetNewlyClosed(pools: SupervisorStats["pools"]): void {
    const wasClosed = closed;
    closed = new Set();
    for (const { namespace, pool } of pools.filter(({ isClosed }) => isClosed)) {
      closed.add(`${namespace}/${pool}`);
      if (!wasClosed.has(`${namespace}/${pool}`)) forgetFleet(namespace, pool);
    }
  }

  supervisor.observe({
    answered({ namespace, name }, answer, milliseconds, isAcrossClusters) {
      const reply = answer as AllocationReply;
      // A request that names no fleet is counted under the fleet that grants it.
      const series = isFailure(reply)
        ? seriesOf(namespace, name, "error", isAcrossClusters)
        : seriesOf(namespace, name || (reply.metadata?.labels?.[FLEET_LABEL] ?? ""), reply.state, isAcrossClusters);
      observe(series.seconds, milliseconds / 1000);
      series.grownAt = undefined;
    },
    committed(milliseconds, bytes) {
      observe(commitSeconds, milliseconds / 1000);
      committedBytes += bytes;
    },
    refusedBusy: () => void refusedBusy++,
    historyDropped: (log) => void dropped[log]++,
    shardMoved: (move) => void moves[move]++,
  });

  return (scrape) => {
    const now = Date.now();
    const { shardsServed, queued, remembered, pools } = supervisor.stats();
    if (!model) forgetNewlyClosed(pools);
    for (const [key, series] of allocations) {
      scrape.addHistogram("agones_gameserver_allocations_duration_seconds", series.labels, series.seconds);
      if (now - (series.grownAt ??= now) > UNUSED_SERIES_MS) allocations.delete(key);
    }
    for (const { namespace, pool, waiting, quotaUsed, refused } of pools.filter(({ isClosed }) => !isClosed)) {
      scrape.add("stadion_allocations_waiting", fleetLabels(namespace, pool), waiting);
      scrape.add("stadion_request_id_quota_used_ratio", fleetLabels(namespace, pool), quotaUsed);
      scrape.add("stadion_allocations_busy_total", fleetLabels(namespace, pool), refused);
    }
    scrape.add("stadion_allocations_remembered", {}, remembered);
    scrape.addHistogram("stadion_commit_duration_seconds", {}, commitSeconds);
    scrape.add("stadion_commit_bytes_total", {}, committedBytes);
    scrape.add("stadion_supervisor_queued_messages", {}, queued);
    scrape.add("stadion_supervisor_busy_total", {}, refusedBusy);
    scrape.add("stadion_supervisor_shards", {}, shardsServed);
    scrape.addEach("stadion_history_dropped_total", {}, "log", dropped);
    scrape.addEach("stadion_shard_moves_total", {}, "move", moves);
  };
}

/** What only this process knows: its own use of the machine, and the work of its supervisor if it has one. */
export function processMetrics(
  supervisor: ObservedSupervisor | undefined,
  model?: ReadModel,
): (scrape: Exposition) => void {
  const addSupervisor = supervisor && observeSupervisor(supervisor, model);
  return (scrape) => {
    addSupervisor?.(scrape);
    scrape.add("stadion_series_withheld", {}, scrape.hasWithheld);
    const { user, system } = process.cpuUsage();
    scrape.add("process_cpu_seconds_total", {}, (user + system) / 1e6);
    scrape.add("process_resident_memory_bytes", {}, process.memoryUsage.rss());
    scrape.add("process_start_time_seconds", {}, Math.round(performance.timeOrigin / 1000));
  };
}
