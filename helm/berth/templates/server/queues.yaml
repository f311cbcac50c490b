{{- /*
A Job puts the queues and retry policies on the server. It is no hook, so an install does not wait
for it unless asked to. A Job cannot be changed, so its name changes with its content.
*/}}
{{- define "berth.queueFile" -}}
{{- range $kind, $definitions := dict "Queue" .Values.server.queues "RetryPolicy" .Values.server.retryPolicies }}
{{- range $name, $fields := $definitions }}
---
{{ merge (dict "kind" $kind "name" $name) $fields | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "berth.queuePod" -}}
{{- $client := include "berth.localClient" (list . "berth-chart") | fromJson -}}
metadata:
  labels: {{- include "berth.labels" (list . "queues") | nindent 4 }}
  annotations:
    checksum/queues: {{ include "berth.queueFile" . | sha256sum | quote }}
spec:
  {{- include "berth.pod" (list . .Values.server) | nindent 2 }}
  automountServiceAccountToken: false
  restartPolicy: OnFailure
  containers:
    - name: queues
      {{- include "berth.container" . | nindent 6 }}
      args: {{- concat (list "queue" "create" "--strict" "--file=/etc/berth/queues/queues.yaml") $client.args | toYaml | nindent 8 }}
      resources:
        requests: {cpu: 50m, memory: 64Mi}
        limits: {memory: 256Mi}
      volumeMounts:
        - {name: queues, mountPath: /etc/berth/queues, readOnly: true}
        - {name: client, mountPath: /etc/berth/client, readOnly: true}
  volumes:
    - name: queues
      configMap: {name: {{ include "berth.name" . }}-queues}
    - name: client
      projected:
        sources: {{- toYaml $client.sources | nindent 10 }}
{{- end }}

{{- if and .Values.server.enabled (or .Values.server.queues .Values.server.retryPolicies) }}
{{- $pod := include "berth.queuePod" . }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "berth.metadata" (list . "-queues" "queues") | nindent 2 }}
data:
  queues.yaml: {{ include "berth.queueFile" . | quote }}
---
apiVersion: batch/v1
kind: Job
metadata: {{- include "berth.metadata" (list . (print "-queues-" (sha256sum $pod | trunc 8)) "queues") | nindent 2 }}
spec:
  # It fails until the server is up.
  backoffLimit: 20
  template: {{- $pod | nindent 4 }}
{{- end }}
