# Matches of eight that players join and leave at any time. A new image or a new map is a blue-green release.
apiVersion: v1
kind: ConfigMap
metadata:
  name: drop-in
data:
  EXAMPLE_MAP: harbour
---
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: drop-in
spec:
  releaseOnConfigChange: true
  progressDeadlineSeconds: 60 # Allow a real game its download and start-up time.
  progressDeadlineAbort: true
  strategy:
    type: BlueGreen
    blueGreen:
      previewReplicaCount: 1
      autoPromotionEnabled: false
      scaleDownDelaySeconds: 30
  # Once that delay is over, the old build's matches are closed. Backfill would otherwise keep them going for ever.
  allocationOverflow:
    labels: { stadion.dev/closed: "true" }
  template:
    spec:
      counters:
        seats: { capacity: 8 }
      ports:
        - { name: default, containerPort: 7654 }
      template:
        spec:
          containers:
            - name: game
              image: "stadion/example-game:1"
              envFrom:
                - configMapRef: { name: drop-in }
---
apiVersion: autoscaling.agones.dev/v1
kind: FleetAutoscaler
metadata:
  name: drop-in
spec:
  fleetName: drop-in
  policy:
    type: Counter
    counter: { key: seats, bufferSize: 12, maxCapacity: 800 }
