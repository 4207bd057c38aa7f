# A new template gets one match in ten for a minute, and then every other one. It ships once 50 of its matches have been
# played without crashing more than the stable revision's, and is aborted at any step if they clearly do.
apiVersion: stadion.dev/v1alpha1
kind: AnalysisTemplate
metadata:
  name: few-crashes
spec:
  args:
    - { name: checks, value: "1" }
  metrics:
    - name: crashes
      interval: 2s
      count: "{{args.checks}}"
      provider:
        matches: { minMatches: 50, maxIncrease: 0.02 }
---
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: canary
spec:
  replicas: 4
  strategy:
    type: Canary
    canary:
      # The brake: with 0 it goes on checking for as long as the release lasts.
      analysis:
        templates: [{ templateName: few-crashes }]
        args: [{ name: checks, value: "0" }]
      steps:
        - setWeight: 10
        - pause: { duration: 1m }
        - setWeight: 50
        # The gate.
        - analysis:
            templates: [{ templateName: few-crashes }]
  template:
    spec:
      ports:
        - { name: default, containerPort: 7654 }
      template:
        spec:
          containers:
            - { name: game, image: "stadion/example-game:1" }
