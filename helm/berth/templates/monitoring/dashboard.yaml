{{- if and .Values.server.enabled .Values.monitoring.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "berth.metadata" (list . "-dashboard" "server") | nindent 2 }}
    {{- include "berth.items" .Values.monitoring.dashboard.labels | nindent 4 }}
data:
  berth.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
