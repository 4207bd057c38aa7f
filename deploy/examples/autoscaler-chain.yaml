# A larger buffer on Friday evenings; otherwise your own service decides; and a small buffer while that is down.
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: evenings
spec:
  template:
    spec:
      ports:
        - { name: default, containerPort: 7654 }
      template:
        spec:
          containers:
            - { name: game, image: "stadion/example-game:1" }
---
apiVersion: autoscaling.agones.dev/v1
kind: FleetAutoscaler
metadata:
  name: evenings
spec:
  fleetName: evenings
  policy:
    type: Chain
    chain:
      - id: friday
        type: Schedule
        schedule:
          activePeriod: { timezone: Europe/Paris, startCron: "0 18 * * 5", duration: 6h }
          policy:
            type: Buffer
            buffer: { bufferSize: 5, maxReplicas: 20 }
      - id: forecast
        type: Webhook
        webhook: { url: "http://127.0.0.1:8000/scale" }
      - id: fallback
        type: Buffer
        buffer: { bufferSize: 1, maxReplicas: 10 }
