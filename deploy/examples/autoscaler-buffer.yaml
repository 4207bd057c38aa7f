# Keeps two servers free, however many matches run, up to ten servers in all.
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: buffered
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
  name: buffered
spec:
  fleetName: buffered
  policy:
    type: Buffer
    buffer: { bufferSize: 2, maxReplicas: 10 }
