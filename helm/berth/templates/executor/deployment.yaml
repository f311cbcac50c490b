{{- if .Values.executor.enabled }}
{{- $executor := .Values.executor }}
{{- $client := dict }}
{{- if $executor.server }}
  {{- $client = include "berth.client" (dict "server" $executor.server "user" $executor.name "tls" $executor.tls
        "secret" $executor.existingSecret "key" "password" "authority" $executor.existingSecret) | fromJson }}
{{- else }}
  {{- $client = include "berth.localClient" (list . $executor.name) | fromJson }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "berth.metadata" (list . "-executor" "executor") | nindent 2 }}
spec:
  # The server refuses a second executor of the same name. Jobs run on while there is none.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "berth.selector" (list . "executor") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "berth.labels" (list . "executor") | nindent 8 }}
      {{- $annotations := deepCopy ($executor.podAnnotations | default dict) }}
      {{- if include "berth.grows" . }}
      {{- $_ := set $annotations "checksum/node-templates" (toJson $executor.autoscaling | sha256sum) }}
      {{- end }}
      {{- with $annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "berth.pod" (list . $executor) | nindent 6 }}
      serviceAccountName: {{ include "berth.name" . }}-executor
      {{- with $executor.affinity }}
      affinity: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: executor
          {{- include "berth.container" . | nindent 10 }}
          args:
            - executor
            - --backend={{ $executor.backend }}
            - --name={{ $executor.name }}
            - --pool={{ $executor.pool }}
            - --health-address=0.0.0.0:8081
            - --log-level={{ .Values.log.level }}
            - --log-format={{ .Values.log.format }}
            {{- range $executor.namespaces }}
            - --namespace={{ . }}
            {{- end }}
            {{- if $executor.impersonate }}
            - --impersonate
            {{- end }}
            {{- if $executor.allowExec }}
            - --allow-exec
            {{- end }}
            {{- if ne ($executor.gpuSharing | default "none") "none" }}
            - --gpu-sharing={{ $executor.gpuSharing }}
            {{- end }}
            {{- with ($executor.dra).driver }}
            - --dra-driver={{ . }}
            {{- end }}
            {{- with ($executor.dra).deviceClass }}
            - --dra-device-class={{ . }}
            {{- end }}
            {{- if include "berth.grows" . }}
            - --node-templates=/etc/berth/growth/node-templates.yaml
            {{- end }}
            {{- with $executor.dcgm }}
            {{- if .namespace }}
            - {{ printf "--dcgm-pods=%s/%s" .namespace (.selector | default "app=nvidia-dcgm-exporter") | quote }}
            {{- end }}
            {{- range .urls }}
            - {{ printf "--dcgm-url=%s" . | quote }}
            {{- end }}
            {{- end }}
            {{- concat $client.args $executor.extraArgs | toYaml | nindent 12 }}
          {{- with $executor.extraEnv }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: health, containerPort: 8081}
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
            timeoutSeconds: 3
          resources: {{- toYaml $executor.resources | nindent 12 }}
          volumeMounts:
            - {name: client, mountPath: /etc/berth/client, readOnly: true}
            {{- if include "berth.grows" . }}
            - {name: growth, mountPath: /etc/berth/growth, readOnly: true}
            {{- end }}
            {{- include "berth.items" $executor.extraVolumeMounts | nindent 12 }}
      volumes:
        - name: client
          projected:
            sources: {{- toYaml $client.sources | nindent 14 }}
        {{- if include "berth.grows" . }}
        - name: growth
          configMap: {name: {{ include "berth.name" . }}-node-templates}
        {{- end }}
        {{- include "berth.items" $executor.extraVolumes | nindent 8 }}
{{- end }}
