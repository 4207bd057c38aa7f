# For `promtool test rules`. The series of one fleet move from gateway a to gateway b after three minutes.
rule_files: [../../deploy/prometheus/alerts.yaml]
tests:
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
