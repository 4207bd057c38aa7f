# Runs no server until a request waits for one: stadion allocate on-demand --wait 30
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: on-demand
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
  name: on-demand
spec:
  fleetName: on-demand
  policy:
    type: Buffer
    buffer: { bufferSize: 0, maxReplicas: 10 }
