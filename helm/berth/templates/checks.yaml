{{- /* Values that are wrong only together. values.schema.json checks each alone. */}}
{{- with .Values }}
{{- if not (or .server.enabled .executor.enabled) }}
  {{- fail "server.enabled, executor.enabled: both are false, so there is nothing to install" }}
{{- end }}
{{- if and (not .server.enabled) (not .executor.server) }}
  {{- fail "executor.server: give the server's HOST:PORT, since server.enabled is false" }}
{{- end }}
{{- if and .executor.server (not .executor.existingSecret) }}
  {{- fail "executor.existingSecret: name the Secret with this executor's password for executor.server" }}
{{- end }}
{{- if and (not .executor.server) (or .executor.existingSecret (ne .executor.tls "privateAuthority")) }}
  {{- fail "executor.existingSecret, executor.tls: these need executor.server; for the release's own server, use server.executors and server.tls" }}
{{- end }}
{{- if and .server.tls.hosts (or .server.tls.existingSecret (not .server.tls.enabled)) }}
  {{- fail "server.tls.hosts: these are for the certificate that the chart makes, and it makes none" }}
{{- end }}
{{- if and .server.tls.existingSecret (not .server.tls.enabled) }}
  {{- fail "server.tls.existingSecret: it would not be used, since server.tls.enabled is false" }}
{{- end }}
{{- range $name, $queue := .server.queues }}
  {{- range $queue.retryPolicies }}
    {{- if not (hasKey $.Values.server.retryPolicies .) }}
      {{- fail (printf "server.queues.%s.retryPolicies: %s is not in server.retryPolicies" $name .) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
