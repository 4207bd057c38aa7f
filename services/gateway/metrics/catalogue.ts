type MetricType = "counter" | "gauge" | "histogram" | "untyped";

/** Agones has gauges whose names end in `_count` or `_total`. Prometheus' linter allows those only if untyped. */
const MISNAMED_GAUGE = "untyped";

export const METRICS = {
  agones_gameservers_count: [MISNAMED_GAUGE, "Servers in each state."],
  agones_gameservers_total: ["counter", "Times that a server entered each state."],
  agones_gameservers_allocations_total: ["counter", "Times that a server became Allocated."],
  agones_gameserver_state_duration: ["histogram", "Seconds that a server spent in the state that it left."],
  agones_gameserver_player_connected_total: [MISNAMED_GAUGE, "Players on each server that tracks them."],
  agones_gameserver_player_capacity_total: [MISNAMED_GAUGE, "Room for more players on each such server."],
  agones_gameserver_allocations_duration_seconds: ["histogram", "From an allocation's arrival to its answer."],
  agones_fleets_replicas_count: [MISNAMED_GAUGE, "Each fleet's servers: total, allocated, ready, desired, reserved."],
  agones_fleet_rollout_percent: ["gauge", "Servers of the current revision, and servers wanted. Counts, as in Agones."],
  agones_fleet_counters: ["gauge", "Each counter, summed over a fleet."],
  agones_fleet_lists: ["gauge", "Each list's length, summed over a fleet."],
  agones_fleet_autoscalers_able_to_scale: ["gauge", "1 if the autoscaler has its fleet and a working policy."],
  agones_fleet_autoscalers_limited: ["gauge", "1 if a minimum or a maximum changed the autoscaler's result."],
  agones_fleet_autoscalers_current_replicas_count: [MISNAMED_GAUGE, "The size of the autoscaler's fleet."],
  agones_fleet_autoscalers_desired_replicas_count: [MISNAMED_GAUGE, "The size that the autoscaler asks for."],
  agones_fleet_autoscalers_buffer_limits: ["gauge", "The minimum and maximum of the Buffer policy in force."],
  agones_fleet_autoscalers_buffer_size: ["gauge", "That policy's size, as a count or a percentage."],
  agones_nodes_count: [MISNAMED_GAUGE, "Hosts with and without servers."],
  agones_gameservers_node_count: ["histogram", "Servers on each host, observed at every scrape."],

  stadion_cluster_reporter: ["gauge", "1 on the gateway that reports the metrics of the whole cluster."],
  stadion_servers_unplaced: ["gauge", "Servers for which no host can be found."],
  stadion_servers_lost: ["gauge", "Held servers on a lost host."],
  stadion_server_failures_total: ["counter", "Servers of the present sets of a fleet that have failed."],
  stadion_matches_ended_total: ["counter", "Matches of each fleet that have ended, by outcome."],
  stadion_fleet_phase: ["gauge", "1 for the phase that the fleet is in."],
  stadion_hosts: ["gauge", "Hosts in each state."],
  stadion_give_backs_owed: ["gauge", "Requests that each policy's cluster may have granted, and no caller received."],
  stadion_give_back_wait_seconds: ["gauge", "How long the oldest of those has been owed."],
  stadion_cluster_skipped: [
    "gauge",
    "1 while the policy's cluster gets no requests, since it is silent or owed too much.",
  ],
  stadion_shards: ["gauge", "Shards in each state."],

  stadion_host_usage_known: ["gauge", "1 if the host said what it uses. Otherwise it has no series of use."],
  stadion_host_cpu_cores: ["gauge", "Each host's CPU: used, used by games, and in total."],
  stadion_host_memory_bytes: ["gauge", "Each host's memory: used, used by games, and in total."],
  stadion_fleet_cpu_cores: ["gauge", "CPU of a fleet's measured servers: used, the most that one uses, requested."],
  stadion_fleet_memory_bytes: ["gauge", "Their memory: used, the most that one uses, and requested."],
  stadion_fleet_cpu_throttled_ratio: ["gauge", "How often a fleet's most throttled server met its CPU limit."],
  stadion_fleet_servers_measured: ["gauge", "Servers of each fleet that its series of use cover."],

  stadion_journal_replicas: ["gauge", "Copies of the journal: wanted, and up to date."],
  stadion_nats_node_up: ["gauge", "1 if the NATS node runs, and keeps up with the journal's leader."],
  stadion_nats_disk_free_bytes: ["gauge", "Room on the disk of a NATS node that has a server on its machine."],
  stadion_nats_disk_size_bytes: ["gauge", "The size of that disk."],
  stadion_nats_store_used_bytes: ["gauge", "What JetStream stores on the NATS node."],
  stadion_nats_store_limit_bytes: ["gauge", "The most that JetStream will store there."],
  stadion_journal_disk_shortage: ["gauge", "0 with room; 1 refuses growth, 2 allocations too, and 3 every write."],
  stadion_certificate_expiry_timestamp_seconds: ["gauge", "When each certificate expires, in Unix seconds."],
  stadion_backup_age_seconds: ["gauge", "Time since the last saved backup, or else since the journal was made."],
  stadion_server_standing_by: ["gauge", "1 while this server may not serve the journal. /readyz says why."],

  stadion_allocations_waiting: ["gauge", "Requests that wait for a server of each fleet."],
  stadion_request_id_quota_used_ratio: ["gauge", "The share of each fleet's quota of request ids that is in use."],
  stadion_allocations_busy_total: ["counter", "Requests for each fleet that were answered Busy without being read."],
  stadion_allocations_remembered: ["gauge", "Grants that this supervisor keeps for retries."],
  stadion_commit_duration_seconds: ["histogram", "Time to append one batch to the journal."],
  stadion_commit_bytes_total: ["counter", "Bytes that this supervisor has appended to the journal."],
  stadion_supervisor_queued_messages: ["gauge", "Messages that wait for this supervisor."],
  stadion_supervisor_busy_total: ["counter", "Messages that this supervisor answered Busy."],
  stadion_supervisor_shards: ["gauge", "Shards that this supervisor serves."],
  stadion_shard_moves_total: ["counter", "Shards that this supervisor has taken, released or lost."],
  stadion_hostpool_machines: ["gauge", "A HostPool's machines, by stage."],
  stadion_hostpool_stage_seconds: ["gauge", "The longest that one of those machines has been at its stage."],
  stadion_hostpool_desired_hosts: ["gauge", "The hosts that a HostPool aims for."],
  stadion_hostpool_state: ["gauge", "1 for the state that a HostPool is in."],
  stadion_history_waiting: ["gauge", "Entries that wait in the journal for the history."],
  stadion_history_wait_seconds: ["gauge", "How long the oldest of those has waited."],
  stadion_history_dropped_total: ["counter", "Entries that this supervisor dropped, since too many were waiting."],
  stadion_gateway_body_bytes: ["gauge", "Memory that this gateway counts against its budget for requests' bodies."],
  stadion_gateway_bodies_refused_total: ["counter", "Bodies that this gateway refused or dropped, for want of room."],
  stadion_gateway_ready: ["gauge", "1 if this gateway is connected to NATS and has read the journal."],
  stadion_gateway_allocations_in_flight: ["gauge", "Allocations that this gateway has in hand."],
  stadion_gateway_busy_total: ["counter", "Allocations that this gateway answered Busy, having too many in hand."],
  stadion_series_withheld: ["gauge", "1 if this scrape lacks series of namespaces, for want of a viewer's token."],
  process_cpu_seconds_total: ["counter", "CPU time of this process."],
  process_resident_memory_bytes: ["gauge", "Resident memory of this process."],
  process_start_time_seconds: ["gauge", "When this process started, in Unix seconds."],
} as const satisfies Record<string, [MetricType, help: string]>;

export type MetricName = keyof typeof METRICS;

/** Agones' labels for a fleet, with its word for none. */
export function fleetLabels(namespace: string, fleet: string | undefined): Record<string, string> {
  return { fleet_name: fleet || "none", namespace };
}
