# Three servers of the example game. `stadion dev` maps this image to deploy/example-game/server.js.
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: example
spec:
  replicas: 3
  template:
    spec:
      ports:
        - name: default
          containerPort: 7654
      counters:
        players:
          capacity: 10
      template:
        spec:
          containers:
            - name: game
              image: stadion/example-game:1
