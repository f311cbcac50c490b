{{- if and .Values.server.enabled .Values.monitoring.alerts.enabled }}
{{- $ours := printf "job=%q, namespace=%q" (include "berth.name" .) .Release.Namespace }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "berth.metadata" (list . "" "server") | nindent 2 }}
    {{- include "berth.items" .Values.monitoring.alerts.labels | nindent 4 }}
spec: {{- .Files.Get "files/alerts.yaml" | replace "job=\"berth\"" $ours | fromYaml | toYaml | nindent 2 }}
{{- end }}
