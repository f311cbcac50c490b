{{- $monitor := .Values.monitoring.serviceMonitor }}
{{- if and .Values.server.enabled $monitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "berth.metadata" (list . "" "server") | nindent 2 }}
    {{- include "berth.items" $monitor.labels | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "berth.selector" (list . "server") | nindent 6 }}
  endpoints:
    - port: http
      interval: {{ $monitor.interval }}
      {{- if .Values.server.tls.enabled }}
      scheme: https
      tlsConfig:
        serverName: {{ include "berth.serviceHost" . }}
        ca:
          secret: {name: {{ include "berth.tlsSecret" . | quote }}, key: ca.crt}
      {{- end }}
{{- end }}
