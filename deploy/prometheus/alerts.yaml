# Rules sum over instances, because the cluster's metrics move between gateways.
groups:
  - name: stadion-fleets
    rules:
      - alert: StadionAllocationsRefused
        expr: |
          sum by (namespace, fleet_name) (rate(agones_gameserver_allocations_duration_seconds_count{status="UnAllocated"}[5m]))
            / sum by (namespace, fleet_name) (rate(agones_gameserver_allocations_duration_seconds_count[5m])) > 0.05
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the allocations from {{ $labels.fleet_name }} get no server."
          next_step: stadion why fleet {{ $labels.fleet_name }} -n {{ $labels.namespace }}
      - alert: StadionFleetsUnwatched
        expr: max(stadion_series_withheld) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Prometheus is not given the series of every fleet, so their alerts cannot fire.
          next_step: stadion credential create prometheus --role viewer, and scrape with that token
      - alert: StadionFleetHasNoReadyServer
        expr: |
          sum by (namespace, name) (agones_fleets_replicas_count{type="ready"}) == 0
            and sum by (namespace, name) (agones_fleets_replicas_count{type="desired"}) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Fleet {{ $labels.name }} has no Ready server.
          next_step: stadion why fleet {{ $labels.name }} -n {{ $labels.namespace }}
      - alert: StadionServersUnplaced
        expr: sum by (namespace, fleet_name) (stadion_servers_unplaced) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} servers of {{ $labels.fleet_name }} fit on no host."
          next_step: stadion why fleet {{ $labels.fleet_name }} -n {{ $labels.namespace }}
      - alert: StadionServersFailing
        expr: sum by (namespace, fleet_name) (increase(stadion_server_failures_total[15m])) > 5
        labels: { severity: warning }
        annotations:
          summary: Servers of {{ $labels.fleet_name }} keep failing.
          next_step: stadion why fleet {{ $labels.fleet_name }} -n {{ $labels.namespace }}
      - alert: StadionReleaseDegraded
        expr: max by (namespace, fleet_name) (stadion_fleet_phase{phase="Degraded"}) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The release of {{ $labels.fleet_name }} has been aborted or makes no progress.
          next_step: stadion rollout status {{ $labels.fleet_name }} -n {{ $labels.namespace }}
      - alert: StadionAutoscalerCannotScale
        expr: max by (namespace, name) (agones_fleet_autoscalers_able_to_scale) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Autoscaler {{ $labels.name }} has no fleet, or its policy fails.
          next_step: stadion why fleetautoscaler {{ $labels.name }} -n {{ $labels.namespace }}
      - alert: StadionAutoscalerAtMaximum
        expr: |
          max by (namespace, name) (agones_fleet_autoscalers_desired_replicas_count)
            >= max by (namespace, name) (agones_fleet_autoscalers_buffer_limits{type="max"})
            and max by (namespace, name) (agones_fleet_autoscalers_limited) == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Autoscaler {{ $labels.name }} wants more servers than its maxReplicas.
          next_step: Raise maxReplicas, and add hosts if they are full.

  - name: stadion-cluster
    rules:
      - alert: StadionNotReporting
        expr: absent(stadion_cluster_reporter == 1)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No gateway reports the cluster, so the other alerts are blind.
          next_step: Check that Prometheus scrapes every gateway, and that they reach NATS.
      - alert: StadionShardsNotServing
        expr: sum(stadion_shards{state!="Serving"}) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} shards are not serving, so their fleets take no allocations."
          next_step: stadion get shards
      - alert: StadionGatewayNotReady
        expr: stadion_gateway_ready == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: Gateway {{ $labels.instance }} is cut off from NATS, or cannot read the journal.
          next_step: Read its /readyz and its log.
      - alert: StadionCommitsSlow
        expr: histogram_quantile(0.99, sum by (instance, le) (rate(stadion_commit_duration_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The slowest commits of {{ $labels.instance }} take {{ $value | humanizeDuration }}.
          next_step: Check the disks under NATS, and the network between its nodes.
      - alert: StadionBusy
        expr: rate(stadion_supervisor_busy_total[5m]) > 0 or rate(stadion_gateway_busy_total[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} turns requests away as Busy."
          next_step: Find the fleet in stadion_allocations_busy_total. Add servers, or split that fleet in two.
      - alert: StadionShardsFlapping
        expr: sum(increase(stadion_shard_moves_total{move="lost"}[10m])) > 0
        for: 20m
        labels: { severity: warning }
        annotations:
          summary: Supervisors keep losing shards to one another.
          next_step: Look for a server that is short of CPU or memory, or has a poor link to NATS.
      - alert: StadionHostsSilent
        expr: sum(stadion_hosts{state=~"Silent|Absent|Lost"}) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} hosts do not report."
          next_step: stadion get hosts
      - alert: StadionClusterSkipped
        expr: max by (namespace, policy) (stadion_cluster_skipped) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The cluster of the policy {{ $labels.policy }} gets no requests, because it is silent or is owed too many give-backs.
          next_step: stadion why gsap {{ $labels.policy }} -n {{ $labels.namespace }}
      # A busy cluster may always be owed some, so this goes by the age of the oldest.
      - alert: StadionGiveBacksOverdue
        expr: |
          max by (namespace, policy) (stadion_give_back_wait_seconds) > 15 * 60
            unless max by (namespace, policy) (stadion_cluster_skipped) == 1
        labels: { severity: warning }
        annotations:
          summary: The cluster of the policy {{ $labels.policy }} has been owed a give-back for {{ $value | humanizeDuration }}, and may hold a server that nobody uses.
          next_step: stadion why gsap {{ $labels.policy }} -n {{ $labels.namespace }}

  # Every server reports its own view of these, so the rules take the worst.
  - name: stadion-journal
    rules:
      - alert: StadionServerStandingBy
        expr: stadion_server_standing_by == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not serve: the journal is lost or damaged, or an upgrade or restore is unfinished."
          next_step: Read its /readyz.
      - alert: StadionJournalLacksReplicas
        expr: min(stadion_journal_replicas{type="current"}) < max(stadion_journal_replicas{type="wanted"})
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The journal has only {{ $value }} replicas that are up to date.
          next_step: Start the NATS node whose stadion_nats_node_up is 0, or read its log.
      - alert: StadionNatsDiskFilling
        expr: |
          min by (node) (stadion_nats_disk_free_bytes / stadion_nats_disk_size_bytes) < 0.25
            or max by (node) (stadion_nats_store_used_bytes / stadion_nats_store_limit_bytes) > 0.35
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The disk of the NATS node {{ $labels.node }} is filling.
          next_step: Make room on it, or give the node a larger disk.
      - alert: StadionJournalShortOfDisk
        expr: max(stadion_journal_disk_shortage) > 0
        labels: { severity: critical }
        annotations:
          summary: Writes are refused, because the disks under the journal are nearly full.
          next_step: Make room on the disks of the NATS nodes. Any `stadion why` names one.
      - alert: StadionHostPoolStuck
        expr: max by (pool) (stadion_hostpool_state{state=~"InDoubt|Unattended|BackingOff|AtMaximum"}) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The HostPool {{ $labels.pool }} cannot add machines.
          next_step: stadion why hostpool {{ $labels.pool }}
      - alert: StadionMachinesNotGivenBack
        expr: max by (pool) (stadion_hostpool_stage_seconds{stage=~"Starting|Retiring|Returning"}) > 3600
        labels: { severity: warning }
        annotations:
          summary: The HostPool {{ $labels.pool }} has a machine that has been joining or leaving for an hour, and still costs money.
          next_step: stadion why hostpool {{ $labels.pool }}
      - alert: StadionHistoryBehind
        expr: max by (log) (stadion_history_wait_seconds) > 60
        labels: { severity: warning }
        annotations:
          summary: The history has stored no {{ $labels.log }} entries for {{ $value | humanizeDuration }}.
          next_step: Check NATS and its disks. The servers' logs name the cause.
      - alert: StadionHistoryDropping
        expr: sum by (log) (increase(stadion_history_dropped_total[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: The history is losing {{ $labels.log }} entries, because too many wait to be stored.
          next_step: Check NATS and its disks. The servers' logs name the cause.
      - alert: StadionCertificateExpiring
        expr: min by (certificate) (stadion_certificate_expiry_timestamp_seconds) - time() < 30 * 86400
        labels: { severity: warning }
        annotations:
          summary: The {{ $labels.certificate }} certificate expires within 30 days.
          next_step: stadion init --renew
      - alert: StadionCertificateAboutToExpire
        expr: min by (certificate) (stadion_certificate_expiry_timestamp_seconds) - time() < 3 * 86400
        labels: { severity: critical }
        annotations:
          summary: The {{ $labels.certificate }} certificate has expired, or will within 3 days.
          next_step: stadion init --renew
      - alert: StadionBackupOld
        expr: min(stadion_backup_age_seconds) > 36 * 3600
        labels: { severity: warning }
        annotations:
          summary: No backup has been saved for {{ $value | humanizeDuration }}.
          next_step: stadion backup FILE
