{{- /* Two objects, because controllers take the backend's protocol from an annotation. */}}
{{- if .Values.server.enabled }}
{{- $server := .Values.server }}
{{- range $kind, $port := dict "web" "http" "grpc" "grpc" }}
{{- $ingress := get $server.ingress $kind }}
{{- if $ingress.host }}
{{- $forNginx := dict
      "nginx.ingress.kubernetes.io/backend-protocol" (print (upper $port) (ternary "S" "" $server.tls.enabled))
      "nginx.ingress.kubernetes.io/proxy-body-size" (ternary "64m" "0" (eq $kind "web"))
      "nginx.ingress.kubernetes.io/proxy-read-timeout" "3600"
      "nginx.ingress.kubernetes.io/proxy-send-timeout" "3600" }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "berth.metadata" (list $ (print "-" $kind) "server") | nindent 2 }}
  annotations: {{- mergeOverwrite $forNginx $ingress.annotations | toYaml | nindent 4 }}
spec:
  {{- with $server.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote $ingress.host }}]
      {{- with $ingress.tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $ingress.host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "berth.name" $ }}
                port: {name: {{ $port }}}
{{- end }}
{{- end }}
{{- end }}
