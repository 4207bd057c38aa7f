# For `stadion dev`: a pool of small machines, and a fleet that runs on them alone.
apiVersion: stadion.dev/v1alpha1
kind: HostPool
metadata:
  name: burst
spec:
  maxHosts: 5
  scaleDownDelaySeconds: 30
  host:
    cpu: 1
    memory: 1Gi
  provider:
    local: {}
---
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: burst
spec:
  replicas: 4
  template:
    spec:
      ports:
        - name: default
          containerPort: 7654
      template:
        spec:
          nodeSelector:
            stadion.dev/pool: burst
          containers:
            - name: game
              image: stadion/example-game:1
              resources:
                requests:
                  cpu: 500m
                  memory: 128Mi
