{{- if .Values.server.enabled }}
{{- $service := .Values.server.service }}
apiVersion: v1
kind: Service
metadata: {{- include "berth.metadata" (list . "" "server") | nindent 2 }}
  {{- with $service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $service.type }}
  selector: {{- include "berth.selector" (list . "server") | nindent 4 }}
  ports:
    - {name: grpc, port: {{ $service.grpcPort }}, targetPort: grpc}
    - {name: http, port: {{ $service.httpPort }}, targetPort: http}
{{- end }}
