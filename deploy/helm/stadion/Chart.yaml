apiVersion: v2
name: stadion
description: Stadion's control plane, which is its servers and NATS. Games run on hosts outside Kubernetes.
type: application
version: 0.1.0
appVersion: 0.1.0
