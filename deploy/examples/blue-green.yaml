# A new template gets one preview server and a health check, and then waits for `stadion rollout promote arena`.
apiVersion: stadion.dev/v1alpha1
kind: AnalysisTemplate
metadata:
  name: no-crashes
spec:
  metrics:
    - name: crashes
      interval: 2s
      count: 3
      successCondition: result.failures == 0
      provider:
        fleetHealth: {}
---
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: arena
spec:
  replicas: 5
  progressDeadlineSeconds: 30 # Allow a real game its download and start-up time.
  progressDeadlineAbort: true
  strategy:
    type: BlueGreen
    blueGreen:
      previewReplicaCount: 1
      prePromotionAnalysis:
        templates:
          - templateName: no-crashes
      autoPromotionEnabled: false
      scaleDownDelaySeconds: 60
  template:
    spec:
      ports:
        - { name: default, containerPort: 7654 }
      template:
        spec:
          containers:
            - { name: game, image: "stadion/example-game:1" }
