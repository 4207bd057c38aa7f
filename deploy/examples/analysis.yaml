# A new template of "checked" takes matches only if its preview servers stay up for 20 seconds.
apiVersion: stadion.dev/v1alpha1
kind: AnalysisTemplate
metadata:
  name: stays-up
spec:
  args:
    - { name: max-rate, value: "0" }
  metrics:
    - name: crashes
      interval: 10s
      count: 3
      successCondition: result.failureRate <= {{args.max-rate}}
      provider:
        fleetHealth: {}
---
# Add this to the Fleet's templates once the two addresses are your own.
apiVersion: stadion.dev/v1alpha1
kind: AnalysisTemplate
metadata:
  name: plays-well
spec:
  metrics:
    - name: smoke
      successCondition: result == true
      provider:
        web:
          url: http://qa.example.com/check?fleet={{args.fleet}}&revision={{args.revision}}
          jsonPath: "{$.ok}"
    - name: tick
      initialDelay: 1m
      successCondition: len(result) > 0 && result[0] < 0.02
      provider:
        prometheus:
          address: http://prometheus.example.com:9090
          query: avg(tick_seconds{revision="{{args.revision}}"})
---
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: checked
spec:
  replicas: 2
  strategy:
    type: BlueGreen
    blueGreen:
      prePromotionAnalysis:
        templates:
          - templateName: stays-up
  template:
    spec:
      ports:
        - { name: default, containerPort: 7654 }
      template:
        spec:
          containers:
            - { name: game, image: "stadion/example-game:1" }
