{{/* The server's configuration file: `server.config`, and what other values add to it. */}}
{{- define "berth.config" -}}
{{- $users := dict }}
{{- range $name, $account := include "berth.accounts" . | fromJson }}
  {{- $_ := set $users $name (dict "passwordFile" (print "/etc/berth/passwords/" $name) "groups" ($account.groups | default list)) }}
{{- end }}

{{- $grants := dict
      "berth-admins" (list "submit_any_jobs" "cancel_any_jobs" "preempt_any_jobs" "reprioritize_any_jobs"
        "watch_all_events" "create_queue" "delete_queue" "cordon_queue" "cordon_nodes"
        "update_executor_settings" "create_retry_policy" "update_retry_policy" "delete_retry_policy")
      "berth-executors" (list "execute_jobs")
      "berth-chart" (list "create_queue" "create_retry_policy") }}
{{- $config := deepCopy .Values.server.config }}
{{- $holders := dig "auth" "permissionGroupMapping" dict $config }}
{{- range $group, $permissions := $grants }}
  {{- range $permissions }}
    {{- $_ := set $holders . (append (get $holders . | default list) $group) }}
  {{- end }}
{{- end }}

{{- $added := dict "auth" (dict "basicAuth" (dict "users" $users) "permissionGroupMapping" $holders) }}
{{- if .Values.server.tls.enabled }}
  {{- $_ := set $added "grpc" (dict "tls" (dict "enabled" true "certPath" "/etc/berth/tls/tls.crt" "keyPath" "/etc/berth/tls/tls.key")) }}
{{- end }}
{{- with .Values.priorityClasses.jobs.name }}
  {{- $_ := set $added "scheduling" (dict "priorityClassNameOverride" .) }}
{{- end }}
{{- mergeOverwrite $config $added | toYaml }}
{{- end }}

{{/* The part of it that a running server cannot reload. */}}
{{- define "berth.configNeedingRestart" -}}
{{- $config := include "berth.config" . | fromYaml }}
{{- if not .Values.server.restartOnConfigChange }}
  {{- $_ := set $config "auth" (pick $config.auth "anonymousAuth" "openIdAuth" "kubernetesAuth" "auditLog") }}
  {{- $config = omit $config "scheduling" "submission" "executorTimeout" "retention" "queryApi" "metrics" }}
{{- end }}
{{- toYaml $config }}
{{- end }}
