# Keeps twelve seats free over lobbies of eight, and waits a minute before it gives a server up.
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: lobbies
spec:
  template:
    spec:
      counters:
        seats: { capacity: 8 }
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
  name: lobbies
spec:
  fleetName: lobbies
  scaleDownDelaySeconds: 60
  policy:
    type: Counter
    counter: { key: seats, bufferSize: 12, maxCapacity: 80 }
