{{- if .Values.server.enabled }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "berth.metadata" (list . "-config" "server") | nindent 2 }}
data:
  config.yaml: | {{- include "berth.config" . | nindent 4 }}
{{- end }}
