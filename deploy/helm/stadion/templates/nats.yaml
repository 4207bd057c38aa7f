{{- if .Values.nats.enabled }}
{{- $part := list . "nats" }}
{{- $nodes := until (int .Values.nats.replicas) }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}-nats
  labels: {{- include "stadion.selector" $part | nindent 4 }}
spec:
  replicas: {{ .Values.nats.replicas }}
  serviceName: {{ .Release.Name }}-nats
  # No node is healthy until a majority runs.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "stadion.selector" $part | nindent 6 }}
  template:
    metadata:
      labels: {{- include "stadion.selector" $part | nindent 8 }}
    spec:
      {{- include "stadion.pod" $part | nindent 6 }}
      containers:
        - name: nats
          image: {{ .Values.nats.image | quote }}
          command: [sh, -c, 'cd "/etc/stadion/nats-${POD_NAME##*-}" && exec nats-server --config nats.conf --http_port 8222']
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
          ports:
            - { name: client, containerPort: 4222 }
            - { name: cluster, containerPort: 6222 }
            - { name: monitor, containerPort: 8222 }
          # Passes once the node has caught up, so an update takes the next one down only then.
          startupProbe:
            httpGet: { path: /healthz, port: monitor }
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 300
          readinessProbe:
            httpGet: { path: "/healthz?js-server-only=true", port: monitor }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: "/healthz?js-enabled-only=true", port: monitor }
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - { name: journal, mountPath: /var/lib/stadion-nats }
            {{- range $nodes }}
            - { name: nats-{{ . }}, mountPath: /etc/stadion/nats-{{ . }}, readOnly: true }
            {{- end }}
          {{- include "stadion.container" $part | nindent 10 }}
      volumes:
        {{- range $nodes }}
        - name: nats-{{ . }}
          secret:
            secretName: {{ $.Release.Name }}-nats-{{ . }}
            defaultMode: 288 # 0440
        {{- end }}
  volumeClaimTemplates:
    - metadata: { name: journal }
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.nats.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: { storage: {{ quote .Values.nats.storage.size }} }
---
# Gives each node the name that `stadion init --nats` knows it by.
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-nats
  labels: {{- include "stadion.selector" $part | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "stadion.selector" $part | nindent 4 }}
  ports:
    - { name: client, port: 4222, targetPort: client }
    - { name: cluster, port: 6222, targetPort: cluster }
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-nats-clients
  labels: {{- include "stadion.selector" $part | nindent 4 }}
  annotations: {{ toJson .Values.nats.service.annotations }}
spec:
  type: {{ .Values.nats.service.type }}
  selector: {{- include "stadion.selector" $part | nindent 4 }}
  ports:
    - { name: client, port: 4222, targetPort: client }
---
{{ include "stadion.disruptionBudget" $part }}
{{- end }}
