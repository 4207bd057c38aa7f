# One process at a time, on an update and after a crash: for a server that owns a database.
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: world
spec:
  replicas: 1
  strategy:
    type: Recreate
    recreate: { strict: true }
  template:
    spec:
      ports:
        - { name: default, containerPort: 7654 }
      template:
        spec:
          containers:
            - { name: game, image: "stadion/example-game:1" }
