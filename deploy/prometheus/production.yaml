# For a cluster of `stadion init`. Beside this file, put the folder `server`'s ca.pem, and a viewer's token:
#   stadion credential create prometheus --role viewer > token
global:
  scrape_interval: 15s
rule_files:
  - alerts.yaml
scrape_configs:
  - job_name: stadion
    scheme: https
    authorization: { credentials_file: token }
    # Every server's certificate has this name, whatever its address.
    tls_config: { ca_file: ca.pem, server_name: localhost }
    static_configs:
      # The API port of each server. Do not scrape through a load balancer.
      - targets: ["10.0.0.1:9443", "10.0.0.2:9443", "10.0.0.3:9443"]
