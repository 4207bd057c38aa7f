# Free servers are replaced one at a time. Matches left on the old template get a label, which their games can watch for.
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: rolling
spec:
  replicas: 4
  strategy:
    type: RollingUpdate
    rollingUpdate: { maxSurge: 1, maxUnavailable: 1 }
  allocationOverflow:
    labels: { outdated: "true" }
  template:
    spec:
      ports:
        - { name: default, containerPort: 7654 }
      template:
        spec:
          containers:
            - { name: game, image: "stadion/example-game:1" }
