{{/* Each of these takes a list: the root context, and "server" or "nats". */}}

{{- define "stadion.selector" -}}
app.kubernetes.io/name: stadion
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "stadion.pod" -}}
{{- $values := get (first .).Values (last .) -}}
# Kubernetes would otherwise set variables such as STADION_API_PORT, which Stadion reads as flags.
enableServiceLinks: false
automountServiceAccountToken: false
terminationGracePeriodSeconds: 60
imagePullSecrets: {{ toJson (first .).Values.imagePullSecrets }}
nodeSelector: {{ toJson $values.nodeSelector }}
tolerations: {{ toJson $values.tolerations }}
securityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  seccompProfile: { type: RuntimeDefault }
affinity:
  podAntiAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        podAffinityTerm:
          topologyKey: kubernetes.io/hostname
          labelSelector:
            matchLabels: {{- include "stadion.selector" . | nindent 14 }}
{{- end }}

{{- define "stadion.container" -}}
resources: {{ toJson (get (first .).Values (last .)).resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end }}

{{- define "stadion.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ (first .).Release.Name }}-{{ last . }}
  labels: {{- include "stadion.selector" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "stadion.selector" . | nindent 6 }}
{{- end }}
