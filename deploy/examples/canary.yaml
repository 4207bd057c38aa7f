# A new template gets one match in ten for a minute, then every other one until `stadion rollout promote canary`.
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: canary
spec:
  replicas: 4
  strategy:
    type: Canary
    canary:
      steps:
        - setWeight: 10
        - pause: { duration: 1m }
        - setWeight: 50
        - pause: {}
  template:
    spec:
      ports:
        - { name: default, containerPort: 7654 }
      template:
        spec:
          containers:
            - { name: game, image: "stadion/example-game:1" }
