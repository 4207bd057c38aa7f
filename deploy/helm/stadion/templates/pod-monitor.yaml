{{- if .Values.metrics.tokenSecret }}
{{- $part := list . "server" }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ .Release.Name }}-server
  labels:
    {{- include "stadion.selector" $part | nindent 4 }}
    {{- with .Values.metrics.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels: {{- include "stadion.selector" $part | nindent 6 }}
  podMetricsEndpoints:
    - port: api
      scheme: https
      # Stadion's `namespace` is a fleet's, not the Pod's.
      honorLabels: true
      authorization:
        credentials: { name: {{ .Values.metrics.tokenSecret | quote }}, key: token }
      tlsConfig:
        # Every server's certificate has this name, whatever its address.
        serverName: localhost
        ca:
          secret: { name: {{ .Values.server.secret | default (printf "%s-server" .Release.Name) }}, key: ca.pem }
{{- end }}
