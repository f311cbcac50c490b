{{/* Short enough for the longest suffix, and for the labels that controllers make of names. */}}
{{- define "berth.name" -}}
{{- ternary .Release.Name (printf "%s-berth" .Release.Name) (contains "berth" .Release.Name) | trunc 40 | trimSuffix "-" -}}
{{- end }}

{{/* For objects outside the release's namespace. */}}
{{- define "berth.clusterWideName" -}}
{{ include "berth.name" . }}.{{ .Release.Namespace }}
{{- end }}

{{- define "berth.serviceHost" -}}
{{ include "berth.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "berth.tlsSecret" -}}
{{ .Values.server.tls.existingSecret | default (printf "%s-tls" (include "berth.name" .)) }}
{{- end }}

{{/* Empty unless the release has an executor with node templates. */}}
{{- define "berth.grows" -}}
{{- if and .Values.executor.enabled (.Values.executor.autoscaling).templates }}true{{ end }}
{{- end }}

{{- define "berth.systemPriorityClass" -}}
{{- with .Values.priorityClasses.system -}}
{{ .name | default (ternary (include "berth.clusterWideName" $) "" .create) }}
{{- end }}
{{- end }}

{{/* These two take a list: the root, and a component's name. */}}
{{- define "berth.selector" -}}
app.kubernetes.io/name: berth
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "berth.labels" -}}
{{ include "berth.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{/* Takes a list: the root, what follows the release's name, and a component's name. */}}
{{- define "berth.metadata" -}}
{{- $root := first . -}}
name: {{ include "berth.name" $root }}{{ index . 1 }}
namespace: {{ $root.Release.Namespace | quote }}
labels: {{- include "berth.labels" (list $root (last .)) | nindent 2 }}
{{- end }}
