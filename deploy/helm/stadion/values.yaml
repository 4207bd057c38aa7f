image:
  # Required. No image is published: build deploy/Dockerfile, and push it to a registry of your own.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
imagePullSecrets: []

server:
  replicas: 3
  # The Secret made from the folder `server` of `stadion init`. Default: RELEASE-server.
  secret: ""
  # More flags of `stadion server`.
  args: []
  # The API and the gRPC allocator.
  service: { type: ClusterIP, annotations: {} }
  resources:
    requests: { cpu: 500m, memory: 512Mi }
  nodeSelector: {}
  tolerations: []

store:
  # s3://BUCKET/PREFIX, where logs and collected files outlive their host. Without it they stay on the host.
  url: ""
  # For a store other than Amazon's. Hosts must reach it too, so it is not a name inside Kubernetes.
  endpoint: ""
  region: ""
  # A Secret with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
  secret: ""

metrics:
  # A Secret whose key `token` is a viewer's token. If set, a PodMonitor of the Prometheus Operator scrapes the servers
  # with it, over TLS. A scrape without a token gets no series of fleets.
  tokenSecret: ""
  # The PodMonitor's labels, by which your Prometheus selects it.
  labels: {}

nats:
  # False if you run NATS yourself. Node N reads the Secret RELEASE-nats-N, made from the folder `nats-N`.
  enabled: true
  # As many as `stadion init --nats` named.
  replicas: 3
  # It needs a shell.
  image: docker.io/library/nats:2.11-alpine
  # Every write waits for a sync, so this disk's latency is part of each allocation's.
  storage: { size: 10Gi, className: "" }
  # How agents and matchmakers reach NATS. Those outside Kubernetes need a LoadBalancer.
  service: { type: ClusterIP, annotations: {} }
  resources:
    requests: { cpu: 500m, memory: 512Mi }
  nodeSelector: {}
  tolerations: []
