{{/*
All who sign in by password, as JSON: by name, their `groups`, and the `secret` and `key` that hold
the password. Those in the chart's own Secret are `generated`.
*/}}
{{- define "berth.accounts" -}}
{{- $server := .Values.server }}
{{- $executors := deepCopy $server.executors }}
{{- if and .Values.executor.enabled (not .Values.executor.server) (not (hasKey $executors .Values.executor.name)) }}
  {{- $_ := set $executors .Values.executor.name dict }}
{{- end }}
{{- $accounts := deepCopy $server.users }}
{{- range $name, $executor := $executors }}
  {{- if hasKey $accounts $name }}
    {{- fail (printf "server.users.%s: an executor has this name too; rename one of them" $name) }}
  {{- end }}
  {{- $_ := set $accounts $name (set $executor "groups" (list "berth-executors")) }}
{{- end }}
{{- if hasKey $accounts "berth-chart" }}
  {{- fail "server.users, server.executors: the chart keeps the name berth-chart for itself" }}
{{- end }}
{{- $_ := set $accounts "berth-chart" (dict "groups" (list "berth-chart")) }}
{{- range $name, $account := $accounts }}
  {{- $_ := set $account "generated" (not $account.existingSecret) }}
  {{- $_ = set $account "secret" ($account.existingSecret | default (printf "%s-passwords" (include "berth.name" $))) }}
  {{- $_ = set $account "key" (ternary $name "password" $account.generated) }}
{{- end }}
{{- toJson $accounts }}
{{- end }}

{{/*
How a client signs in, as JSON: its `args`, and the `sources` of a volume at /etc/berth/client.
Takes a list: the root, and the name of an account on the release's own server.
*/}}
{{- define "berth.localClient" -}}
{{- $root := first . }}
{{- $account := get (include "berth.accounts" $root | fromJson) (last .) }}
{{- include "berth.client" (dict
      "server" (printf "%s:%d" (include "berth.serviceHost" $root) (int $root.Values.server.service.grpcPort))
      "user" (last .) "secret" $account.secret "key" $account.key
      "tls" (ternary "privateAuthority" "none" $root.Values.server.tls.enabled)
      "authority" (include "berth.tlsSecret" $root)) }}
{{- end }}

{{- define "berth.client" -}}
{{- $args := list (print "--server=" .server) (print "--user=" .user) "--password-file=/etc/berth/client/password" }}
{{- $args = append $args (get (dict "privateAuthority" "--ca-file=/etc/berth/client/ca.crt" "publicAuthority" "--tls" "none" "--no-tls") .tls) }}
{{- $sources := list (dict "secret" (dict "name" .secret "items" (list (dict "key" .key "path" "password")))) }}
{{- if eq .tls "privateAuthority" }}
  {{- $sources = append $sources (dict "secret" (dict "name" .authority "items" (list (dict "key" "ca.crt" "path" "ca.crt")))) }}
{{- end }}
{{- toJson (dict "args" $args "sources" $sources) }}
{{- end }}
