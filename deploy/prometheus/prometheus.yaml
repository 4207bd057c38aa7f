# For `stadion dev`: prometheus --config.file=deploy/prometheus/prometheus.yaml --storage.tsdb.path=.stadion/prometheus
# In production, list the http address of every server. Do not scrape through a load balancer.
global:
  scrape_interval: 15s
rule_files:
  - alerts.yaml
scrape_configs:
  - job_name: stadion
    static_configs:
      - targets: ["127.0.0.1:9080"]
