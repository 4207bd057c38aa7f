apiVersion: v2
name: stadion
description: Stadion's control plane, which is its servers and NATS. Games run on hosts outside Kubernetes.
type: application
version: 0.2.0
appVersion: 0.2.0
