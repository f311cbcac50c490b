{{- if .Values.server.enabled }}
{{- $server := .Values.server }}
{{- $name := include "berth.name" . }}
{{- $scheme := ternary "HTTPS" "HTTP" $server.tls.enabled }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "berth.metadata" (list . "-server" "server") | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "berth.metadata" (list . "-server" "server") | nindent 2 }}
spec:
  replicas: {{ $server.replicas }}
  # A configuration that the server refuses then stops the rollout, not the service.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "berth.selector" (list . "server") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "berth.labels" (list . "server") | nindent 8 }}
      annotations: {{- merge (dict "checksum/config" (include "berth.configNeedingRestart" . | sha256sum)) $server.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- include "berth.pod" (list . $server) | nindent 6 }}
      serviceAccountName: {{ $name }}-server
      affinity:
        {{- if $server.affinity }}
        {{- toYaml $server.affinity | nindent 8 }}
        {{- else }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "berth.selector" (list . "server") | nindent 20 }}
        {{- end }}
      containers:
        - name: server
          {{- include "berth.container" . | nindent 10 }}
          args:
            - server
            - --config=/etc/berth/config/config.yaml
            - {{ print "--host=" $server.listenAddress | quote }}
            - --port=50051
            - --http-port=8080
            - --log-level={{ .Values.log.level }}
            - --log-format={{ .Values.log.format }}
            {{- include "berth.items" $server.extraArgs | nindent 12 }}
          env:
            - name: BERTH_ADVERTISE
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            - name: BERTH_DATABASE_URL
              {{- with $server.database.existingSecret }}
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: {{ quote $server.database.key }}}
              {{- else }}
              value: postgresql://berth@{{ $name }}-postgres/berth
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: {{ $name }}-postgres, key: password}
              {{- end }}
            {{- with $server.database.readKey }}
            {{- $secret := required "server.database.readKey names a key of server.database.existingSecret; set that too" $server.database.existingSecret }}
            - name: BERTH_READ_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: {{ quote $secret }}, key: {{ quote . }}}
            {{- end }}
            {{- include "berth.items" $server.extraEnv | nindent 12 }}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: http, containerPort: 8080}
          # The ports open after the migrations, which may take a while.
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 3
            timeoutSeconds: 3
          resources: {{- toYaml $server.resources | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/berth/config, readOnly: true}
            - {name: passwords, mountPath: /etc/berth/passwords, readOnly: true}
            {{- if $server.tls.enabled }}
            - {name: tls, mountPath: /etc/berth/tls, readOnly: true}
            {{- end }}
            {{- include "berth.items" $server.extraVolumeMounts | nindent 12 }}
      volumes:
        - name: config
          configMap: {name: {{ $name }}-config}
        - name: passwords
          projected:
            sources:
              {{- range $user, $account := include "berth.accounts" . | fromJson }}
              - secret:
                  name: {{ quote $account.secret }}
                  items: [{key: {{ quote $account.key }}, path: {{ quote $user }}}]
              {{- end }}
        {{- if $server.tls.enabled }}
        - name: tls
          projected:
            sources:
              - secret:
                  name: {{ include "berth.tlsSecret" . | quote }}
                  items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
        {{- end }}
        {{- include "berth.items" $server.extraVolumes | nindent 8 }}
{{- if $server.disruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "berth.metadata" (list . "-server" "server") | nindent 2 }}
spec:
  maxUnavailable: {{ $server.disruptionBudget.maxUnavailable }}
  selector:
    matchLabels: {{- include "berth.selector" (list . "server") | nindent 6 }}
{{- end }}
{{- end }}
