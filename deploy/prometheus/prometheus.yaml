# For `stadion dev`: prometheus --config.file=deploy/prometheus/prometheus.yaml --storage.tsdb.path=.stadion/prometheus
# production.yaml is for a real cluster, which needs a token.
global:
  scrape_interval: 15s
rule_files:
  - alerts.yaml
scrape_configs:
  - job_name: stadion
    static_configs:
      - targets: ["127.0.0.1:9080"]
