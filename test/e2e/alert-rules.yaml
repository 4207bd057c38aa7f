# For `promtool test rules`. The series of one fleet move from gateway a to gateway b after three minutes.
rule_files: [../../deploy/prometheus/alerts.yaml]
tests:
  - name: a scrape without a token is noticed
    interval: 1m
    input_series:
      - series: stadion_series_withheld{instance="a"}
        values: 1x10
    alert_rule_test:
      - eval_time: 6m
        alertname: StadionFleetsUnwatched
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Prometheus is not given the series of every fleet, so their alerts cannot fire.
              next_step: stadion credential create prometheus --role viewer, and scrape with that token

  - name: an alert's clock runs on when the reporter changes
    interval: 1m
    input_series:
      - series: stadion_servers_unplaced{instance="a", namespace="default", fleet_name="arena", set="arena-1"}
        values: 3 3 3 stale
      - series: stadion_servers_unplaced{instance="b", namespace="default", fleet_name="arena", set="arena-1"}
        values: _ _ _ 3x5
      - series: stadion_cluster_reporter{instance="a"}
        values: 1 1 1 0x10
      - series: stadion_cluster_reporter{instance="b"}
        values: 0 0 0 1x10
    alert_rule_test:
      - { eval_time: 4m, alertname: StadionServersUnplaced, exp_alerts: [] }
      - { eval_time: 10m, alertname: StadionNotReporting, exp_alerts: [] }
      - eval_time: 5m
        alertname: StadionServersUnplaced
        exp_alerts:
          - exp_labels: { severity: warning, namespace: default, fleet_name: arena }
            exp_annotations:
              summary: 3 servers of arena fit on no host.
              next_step: stadion why fleet arena -n default

  - name: refusals are a share of all answers, and a fleet scaled to zero is no fault
    interval: 1m
    input_series:
      - series: agones_gameserver_allocations_duration_seconds_count{namespace="default", fleet_name="arena", status="Allocated"}
        values: 0+90x12
      - series: agones_gameserver_allocations_duration_seconds_count{namespace="default", fleet_name="arena", status="UnAllocated"}
        values: 0+10x12
      - series: agones_fleets_replicas_count{namespace="default", name="idle", type="ready"}
        values: 0x12
      - series: agones_fleets_replicas_count{namespace="default", name="idle", type="desired"}
        values: 0x12
    alert_rule_test:
      - { eval_time: 10m, alertname: StadionFleetHasNoReadyServer, exp_alerts: [] }
      - eval_time: 10m
        alertname: StadionAllocationsRefused
        exp_alerts:
          - exp_labels: { severity: critical, namespace: default, fleet_name: arena }
            exp_annotations:
              summary: 10% of the allocations from arena get no server.
              next_step: stadion why fleet arena -n default

  - name: a NATS node that is down, a filling disk, a certificate near its end and an old backup
    interval: 1m
    input_series:
      - { series: 'stadion_journal_replicas{instance="a", type="wanted"}', values: 3x20 }
      - { series: 'stadion_journal_replicas{instance="a", type="current"}', values: 3x9 2x10 }
      - { series: 'stadion_nats_disk_size_bytes{instance="a", node="nats-0"}', values: 100x20 }
      - { series: 'stadion_nats_disk_free_bytes{instance="a", node="nats-0"}', values: 80x9 24x10 }
      - { series: 'stadion_certificate_expiry_timestamp_seconds{instance="a", certificate="api"}', values: 2592600x20 }
      - { series: 'stadion_backup_age_seconds{instance="a"}', values: 60x9 172800x10 }
    alert_rule_test:
      - { eval_time: 9m, alertname: StadionJournalLacksReplicas, exp_alerts: [] }
      - { eval_time: 9m, alertname: StadionNatsDiskFilling, exp_alerts: [] }
      - { eval_time: 9m, alertname: StadionCertificateExpiring, exp_alerts: [] }
      - { eval_time: 9m, alertname: StadionBackupOld, exp_alerts: [] }
      - { eval_time: 16m, alertname: StadionCertificateAboutToExpire, exp_alerts: [] }
      - eval_time: 16m
        alertname: StadionJournalLacksReplicas
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: The journal has only 2 replicas that are up to date.
              next_step: Start the NATS node whose stadion_nats_node_up is 0, or read its log.
      - eval_time: 16m
        alertname: StadionNatsDiskFilling
        exp_alerts:
          - exp_labels: { severity: warning, node: nats-0 }
            exp_annotations:
              summary: The disk of the NATS node nats-0 is filling.
              next_step: Make room on it, or give the node a larger disk.
      - eval_time: 16m
        alertname: StadionCertificateExpiring
        exp_alerts:
          - exp_labels: { severity: warning, certificate: api }
            exp_annotations:
              summary: The api certificate expires within 30 days.
              next_step: stadion init --renew
      - eval_time: 16m
        alertname: StadionBackupOld
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: No backup has been saved for 2d 0h 0m 0s.
              next_step: stadion backup FILE

  - name: a machine that cannot retire, beside one whose match is long and a pool that always gives some back
    interval: 1m
    input_series:
      - { series: 'stadion_hostpool_stage_seconds{instance="a", pool="eu", stage="Retiring"}', values: 0+60x70 }
      - { series: 'stadion_hostpool_stage_seconds{instance="a", pool="us", stage="Emptying"}', values: 0+60x70 }
      - { series: 'stadion_hostpool_stage_seconds{instance="a", pool="us", stage="Returning"}', values: 5x70 }
    alert_rule_test:
      - eval_time: 65m
        alertname: StadionMachinesNotGivenBack
        exp_alerts:
          - exp_labels: { severity: warning, pool: eu }
            exp_annotations:
              summary: The HostPool eu has a machine that has been joining or leaving for an hour, and still costs money.
              next_step: stadion why hostpool eu

  - name: a silent cluster, one that takes no give-backs, one that was silent briefly, and one that is only busy
    interval: 1m
    input_series:
      - { series: 'stadion_cluster_skipped{namespace="default", policy="silent"}', values: 1x20 }
      - { series: 'stadion_give_back_wait_seconds{namespace="default", policy="silent"}', values: 0+60x20 }
      - { series: 'stadion_cluster_skipped{namespace="default", policy="owed"}', values: 0x20 }
      - { series: 'stadion_give_back_wait_seconds{namespace="default", policy="owed"}', values: 0+60x20 }
      - { series: 'stadion_cluster_skipped{namespace="default", policy="brief"}', values: 0x13 1x6 }
      - { series: 'stadion_give_back_wait_seconds{namespace="default", policy="busy"}', values: 1x20 }
    alert_rule_test:
      - { eval_time: 14m, alertname: StadionGiveBacksOverdue, exp_alerts: [] }
      - eval_time: 16m
        alertname: StadionClusterSkipped
        exp_alerts:
          - exp_labels: { severity: warning, namespace: default, policy: silent }
            exp_annotations:
              summary: The cluster of the policy silent gets no requests, because it is silent or is owed too many give-backs.
              next_step: stadion why gsap silent -n default
      - eval_time: 16m
        alertname: StadionGiveBacksOverdue
        exp_alerts:
          - exp_labels: { severity: warning, namespace: default, policy: owed }
            exp_annotations:
              summary: The cluster of the policy owed has been owed a give-back for 16m 0s, and may hold a server that nobody uses.
              next_step: stadion why gsap owed -n default
