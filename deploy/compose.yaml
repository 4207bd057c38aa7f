# Three NATS nodes and three servers on one machine. From the root of the source:
#   stadion init --nats nats-0,nats-1,nats-2 --gateway localhost
#   docker compose -f deploy/compose.yaml up --detach --wait
# docs/deployment.md goes on from there.
name: stadion

x-cluster-files: &cluster-files
  type: bind
  read_only: true
  bind: { create_host_path: false }

# Root, with no power but to read the files of `stadion init`, which are their owner's alone.
x-confined: &confined
  user: root
  read_only: true
  cap_drop: [ALL]
  cap_add: [DAC_OVERRIDE]
  restart: unless-stopped

x-nats: &nats
  <<: *confined
  image: docker.io/library/nats:2.11-alpine
  working_dir: /etc/stadion/nats
  command: [nats-server, --config, nats.conf]

x-stadion: &stadion
  build: { context: .., dockerfile: deploy/Dockerfile }
  init: true

x-server: &server
  <<: [*confined, *stadion]
  command: [server]
  depends_on: [nats-0, nats-1, nats-2]
  stop_grace_period: 60s
  volumes:
    - { <<: *cluster-files, source: "${CLUSTER_DIR:-../stadion-cluster}/server", target: /etc/stadion/server }
    - servers:/var/lib/stadion-server
  environment:
    STADION_STATE_DIR: /var/lib/stadion-server
    # Passed on if they are set. Without a store, logs and collected files stay on their host.
    STADION_STORE:
    STADION_STORE_ENDPOINT:
    STADION_STORE_REGION:
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
  healthcheck:
    test: [CMD, node, --eval, "fetch('http://127.0.0.1:9080/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
    interval: 5s
    start_period: 60s

services:
  nats-0:
    <<: *nats
    ports: ["127.0.0.1:4222:4222"]
    volumes:
      - { <<: *cluster-files, source: "${CLUSTER_DIR:-../stadion-cluster}/nats-0", target: /etc/stadion/nats }
      - nats-0:/var/lib/stadion-nats
  nats-1:
    <<: *nats
    ports: ["127.0.0.1:4223:4222"]
    volumes:
      - { <<: *cluster-files, source: "${CLUSTER_DIR:-../stadion-cluster}/nats-1", target: /etc/stadion/nats }
      - nats-1:/var/lib/stadion-nats
  nats-2:
    <<: *nats
    ports: ["127.0.0.1:4224:4222"]
    volumes:
      - { <<: *cluster-files, source: "${CLUSTER_DIR:-../stadion-cluster}/nats-2", target: /etc/stadion/nats }
      - nats-2:/var/lib/stadion-nats

  server-0:
    <<: *server
    hostname: server-0
    ports: ["127.0.0.1:9443:9443", "127.0.0.1:9080:9080", "127.0.0.1:9081:9081"]
  server-1:
    <<: *server
    hostname: server-1
    ports: ["127.0.0.1:9453:9443", "127.0.0.1:9090:9080", "127.0.0.1:9091:9081"]
  server-2:
    <<: *server
    hostname: server-2
    ports: ["127.0.0.1:9463:9443", "127.0.0.1:9100:9080", "127.0.0.1:9101:9081"]

  # A host to try the cluster with. Its games end with its container, so run real hosts' agents under systemd.
  agent:
    <<: *stadion
    profiles: [trial]
    hostname: trial
    user: root # It gives each game a user of its own.
    command: [agent]
    environment:
      STADION_JOIN: ${STADION_JOIN:-}
      STADION_PUBLIC_ADDRESS: 127.0.0.1
      STADION_PORT_RANGE: 7000-7019
    ports: ["127.0.0.1:7000-7019:7000-7019/udp"]
    volumes: ["agent:/var/lib/stadion"]
    restart: unless-stopped

volumes:
  nats-0:
  nats-1:
  nats-2:
  servers:
  agent:
