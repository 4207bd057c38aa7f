{{- $part := list . "server" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-server
  labels: {{- include "stadion.selector" $part | nindent 4 }}
spec:
  replicas: {{ .Values.server.replicas }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: {{- include "stadion.selector" $part | nindent 6 }}
  template:
    metadata:
      labels: {{- include "stadion.selector" $part | nindent 8 }}
      {{- if not .Values.metrics.tokenSecret }}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9080"
      {{- end }}
    spec:
      {{- include "stadion.pod" $part | nindent 6 }}
      containers:
        - name: server
          {{- $repository := required "set image.repository to where you pushed the image of deploy/Dockerfile" .Values.image.repository }}
          image: "{{ $repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          args: {{ prepend .Values.server.args "server" | toJson }}
          env:
            - name: STADION_NAME
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
            - { name: STADION_STATE_DIR, value: /var/lib/stadion-server }
            {{- with .Values.store }}
            {{- range $name, $value := dict "STADION_STORE" .url "STADION_STORE_ENDPOINT" .endpoint "STADION_STORE_REGION" .region }}
            {{- if $value }}
            - { name: {{ $name }}, value: {{ quote $value }} }
            {{- end }}
            {{- end }}
          {{- if .secret }}
          envFrom:
            - secretRef: { name: {{ quote .secret }} }
          {{- end }}
            {{- end }}
          ports:
            - { name: api, containerPort: 9443 }
            - { name: grpc, containerPort: 9081 }
            - { name: http, containerPort: 9080 }
          # A server listens only once it has reached NATS, which a restart would not hasten.
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
          lifecycle:
            # Lets the Service stop sending requests here first.
            preStop:
              exec: { command: [sleep, "5"] }
          volumeMounts:
            - { name: config, mountPath: /etc/stadion/server, readOnly: true }
            - { name: state, mountPath: /var/lib/stadion-server }
          {{- include "stadion.container" $part | nindent 10 }}
      volumes:
        - { name: state, emptyDir: {} }
        - name: config
          secret:
            secretName: {{ .Values.server.secret | default (printf "%s-server" .Release.Name) }}
            defaultMode: 288 # 0440
---
# Without the http port, which has no TLS.
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-api
  labels: {{- include "stadion.selector" $part | nindent 4 }}
  annotations: {{ toJson .Values.server.service.annotations }}
spec:
  type: {{ .Values.server.service.type }}
  selector: {{- include "stadion.selector" $part | nindent 4 }}
  ports:
    - { name: api, port: 9443, targetPort: api }
    - { name: grpc, port: 9081, targetPort: grpc }
---
{{ include "stadion.disruptionBudget" $part }}
