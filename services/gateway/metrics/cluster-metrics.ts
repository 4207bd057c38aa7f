import { newHistogram, observe } from "../../../protocol/histogram.js";
import type { RecordOf } from "../../../protocol/records/index.js";
import {
  fleetPhaseSchema,
  HOST_STATES,
  MACHINE_STAGES,
  MATCH_OUTCOMES,
  parsePercent,
  type AggregateStatus,
  type BufferPolicy,
} from "../../../protocol/resources/index.js";
import { accountsIn } from "../allocator/clusters/debts.js";
import type { ReadModel } from "../read-model/read-model.js";
import { fleetLabels } from "./catalogue.js";
import type { Exposition } from "./exposition.js";
import { countServers } from "./server-counts.js";

const SERVERS_ON_HOST_BOUNDS = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 16, 24, 32, 48, 64, 96, 128, 256, 512, 1024];

function sumsOf({ allocatedCount, allocatedCapacity, count, capacity }: AggregateStatus): Record<string, number> {
  return {
    allocated_count: allocatedCount,
    allocated_capacity: allocatedCapacity,
    total_count: count,
    total_capacity: capacity,
  };
}

function addFleet(scrape: Exposition, { name, namespace, data: { spec, status } }: RecordOf<"Fleet">): void {
  const labels = { name, namespace };
  scrape.addEach("agones_fleets_replicas_count", labels, "type", {
    total: status.replicas,
    allocated: status.allocatedReplicas,
    ready: status.readyReplicas,
    desired: spec.replicas,
    reserved: status.reservedReplicas,
  });
  scrape.add("agones_gameservers_allocations_total", fleetLabels(namespace, name), status.allocations ?? 0);
  const rollout = { current_replicas: status.updatedReplicas ?? 0, desired_replicas: spec.replicas };
  scrape.addEach("agones_fleet_rollout_percent", labels, "type", rollout);
  for (const [counter, sums] of Object.entries(status.counters ?? {})) {
    scrape.addEach("agones_fleet_counters", { ...labels, counter }, "type", sumsOf(sums));
  }
  for (const [list, sums] of Object.entries(status.lists ?? {})) {
    scrape.addEach("agones_fleet_lists", { ...labels, list }, "type", sumsOf(sums));
  }
  for (const phase of fleetPhaseSchema.options) {
    scrape.add("stadion_fleet_phase", { ...fleetLabels(namespace, name), phase }, status.phase === phase);
  }
}

/** A Schedule's or a Chain's counts only while it decides. */
function bufferInForce({ spec: { policy }, status }: RecordOf<"FleetAutoscaler">["data"]): BufferPolicy | undefined {
  if (policy.type === "Buffer") return policy.buffer;
  const applied = status.lastAppliedPolicy;
  const entry =
    policy.chain?.find(({ id, type }) => applied === `Chain:${id}:${type}`) ?? (applied ? policy : undefined);
  const inner = entry?.type === "Schedule" ? entry.schedule?.policy : entry;
  return inner?.type === "Buffer" ? inner.buffer : undefined;
}

function addAutoscaler(
  scrape: Exposition,
  { name, namespace, data }: RecordOf<"FleetAutoscaler">,
  model: ReadModel,
): void {
  const { spec, status } = data;
  const labels = { ...fleetLabels(namespace, spec.fleetName), name };
  // While the policy fails the status has zeros, and the fleet keeps its size.
  const leftAlone = status.ableToScale ? undefined : model.get("Fleet", namespace, spec.fleetName)?.data;
  const current = leftAlone?.status.replicas ?? status.currentReplicas;
  const desired = leftAlone?.spec.replicas ?? status.desiredReplicas;
  scrape.add("agones_fleet_autoscalers_able_to_scale", labels, status.ableToScale);
  scrape.add("agones_fleet_autoscalers_limited", labels, status.scalingLimited);
  scrape.add("agones_fleet_autoscalers_current_replicas_count", labels, current);
  scrape.add("agones_fleet_autoscalers_desired_replicas_count", labels, desired);
  const buffer = bufferInForce(data);
  if (!buffer) return;
  const { bufferSize, minReplicas = 0, maxReplicas } = buffer;
  const percentage = parsePercent(bufferSize);
  const size: Record<string, number> = percentage === undefined ? { count: Number(bufferSize) } : { percentage };
  scrape.addEach("agones_fleet_autoscalers_buffer_limits", labels, "type", { min: minReplicas, max: maxReplicas });
  scrape.addEach("agones_fleet_autoscalers_buffer_size", labels, "type", size);
}

function addSet(scrape: Exposition, { name, namespace, pool, data: { status } }: RecordOf<"GameServerSet">): void {
  const labels = { ...fleetLabels(namespace, pool), set: name };
  scrape.add("stadion_servers_unplaced", labels, status.unplaced);
  scrape.add("stadion_servers_lost", labels, status.lost);
  scrape.add("stadion_server_failures_total", labels, status.failures);
}

/** Every outcome is there from the start, or Prometheus would miss the first match that has it. */
function addMatches(scrape: Exposition, { namespace, name }: RecordOf<"Pool">, model: ReadModel): void {
  const { outcomes = {} } = model.get("MatchCounts", namespace, name)?.data ?? {};
  for (const outcome of MATCH_OUTCOMES) {
    if (outcome === "Running") continue;
    scrape.add("stadion_matches_ended_total", { ...fleetLabels(namespace, name), outcome }, outcomes[outcome] ?? 0);
  }
}

const secondsSince = (time = Infinity): number => Math.max(0, Math.round((Date.now() - time) / 1000));

function addPolicies(scrape: Exposition, model: ReadModel): void {
  const accounts = accountsIn(model);
  for (const { namespace, name } of model.list("GameServerAllocationPolicy")) {
    const account = accounts.get(`${namespace}/${name}`);
    scrape.add("stadion_give_backs_owed", { namespace, policy: name }, account?.debts.length ?? 0);
    scrape.add(
      "stadion_give_back_wait_seconds",
      { namespace, policy: name },
      secondsSince(account?.debts[0]?.data.since),
    );
    scrape.add("stadion_cluster_skipped", { namespace, policy: name }, account?.skippedBecause !== undefined);
  }
}

function countEach(keys: readonly string[], values: string[]): Record<string, number> {
  return Object.fromEntries(keys.map((key) => [key, values.filter((value) => value === key).length]));
}

function addHostPool(scrape: Exposition, { name: pool, state, data }: RecordOf<"HostPool">): void {
  const stages = data.machines.map(({ stage }) => stage);
  scrape.addEach("stadion_hostpool_machines", { pool }, "stage", countEach(MACHINE_STAGES, stages));
  for (const stage of MACHINE_STAGES) {
    const times = data.machines.flatMap((machine) => (machine.stage === stage ? machine.since : []));
    scrape.add("stadion_hostpool_stage_seconds", { pool, stage }, secondsSince(Math.min(...times)));
  }
  scrape.add("stadion_hostpool_desired_hosts", { pool }, data.status.desiredHosts);
  scrape.add("stadion_hostpool_state", { pool, state }, 1);
}

/** The metrics that come from the read model, and so are the same on every gateway. */
export function clusterMetrics(model: ReadModel): (scrape: Exposition) => void {
  const addServers = countServers(model);
  const serversOnHosts = newHistogram(SERVERS_ON_HOST_BOUNDS);
  return (scrape) => {
    addServers(scrape);
    for (const fleet of model.list("Fleet")) addFleet(scrape, fleet);
    for (const set of model.list("GameServerSet")) addSet(scrape, set);
    // A deleted fleet's pool stays Closed for a while.
    for (const pool of model.list("Pool")) if (pool.state !== "Closed") addMatches(scrape, pool, model);
    for (const autoscaler of model.list("FleetAutoscaler")) addAutoscaler(scrape, autoscaler, model);
    addPolicies(scrape, model);

    const hosts = [...model.list("Host")];
    for (const { data } of hosts) observe(serversOnHosts, data.status.servers);
    scrape.addHistogram("agones_gameservers_node_count", {}, serversOnHosts);
    const emptiness = hosts.map(({ data }) => String(data.status.servers === 0));
    scrape.addEach("agones_nodes_count", {}, "empty", countEach(["true", "false"], emptiness));
    const states = hosts.map(({ state }) => state);
    scrape.addEach("stadion_hosts", {}, "state", countEach(HOST_STATES, states));
    for (const pool of model.list("HostPool")) addHostPool(scrape, pool);

    const shards = model.store.shards.table.rows.valuesArray().map(({ state }) => state);
    scrape.addEach("stadion_shards", {}, "state", countEach(["Serving", "Loading", "Unowned"], shards));
  };
}
