{{- if .Values.networkPolicy.enabled }}
# Nothing may reach the release's pods, but for what the other policies allow.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "berth.metadata" (list . "" "network") | nindent 2 }}
spec:
  policyTypes: [Ingress]
  podSelector:
    matchLabels:
      app.kubernetes.io/name: berth
      app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- if .Values.server.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "berth.metadata" (list . "-server" "server") | nindent 2 }}
spec:
  policyTypes: [Ingress]
  podSelector:
    matchLabels: {{- include "berth.selector" (list . "server") | nindent 6 }}
  ingress:
    - ports: [{port: grpc}, {port: http}]
      {{- with .Values.networkPolicy.from }}
      from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: berth
              app.kubernetes.io/instance: {{ quote $.Release.Name }}
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- if not .Values.server.database.existingSecret }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "berth.metadata" (list . "-postgres" "postgres") | nindent 2 }}
spec:
  policyTypes: [Ingress]
  podSelector:
    matchLabels: {{- include "berth.selector" (list . "postgres") | nindent 6 }}
  ingress:
    - ports: [{port: postgres}]
      from:
        - podSelector:
            matchLabels: {{- include "berth.selector" (list . "server") | nindent 14 }}
{{- end }}
{{- end }}
{{- end }}
