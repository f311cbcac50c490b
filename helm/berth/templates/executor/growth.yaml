{{- if include "berth.grows" . }}
{{- $growth := .Values.executor.autoscaling }}
{{- if ne .Values.executor.backend "kubernetes" }}
{{- fail "executor.autoscaling.templates needs executor.backend: kubernetes, since no other can add nodes" }}
{{- end }}
{{- $class := printf "%s.placeholder" (include "berth.clusterWideName" .) }}
{{- /* Not the release's own, where the right to create pods would reach the server's Secrets. */}}
{{- $namespace := $growth.namespace | default (printf "%s-placeholders" .Release.Namespace) }}
{{- $file := dict "namespace" $namespace "priorityClass" $class "templates" $growth.templates }}
{{- range list "image" "provisioningClass" }}
{{- if get $growth . }}{{ $_ := set $file . (get $growth .) }}{{ end }}
{{- end }}
{{- if not $growth.namespace }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote $namespace }}
  labels: {{- include "berth.labels" (list . "executor") | nindent 4 }}
---
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "berth.metadata" (list . "-node-templates" "executor") | nindent 2 }}
data:
  node-templates.yaml: |
    {{- toYaml $file | nindent 4 }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ $class }}
  labels: {{- include "berth.labels" (list . "priority") | nindent 4 }}
description: Placeholders that ask for nodes. Cluster Autoscaler ignores pods of a lower priority.
value: -10
preemptionPolicy: Never
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "berth.clusterWideName" . }}.placeholder-class
  labels: {{- include "berth.labels" (list . "executor") | nindent 4 }}
rules:
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [get]}
---
{{ include "berth.binding" (list . "placeholder-class" "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "berth.clusterWideName" . }}.growth
  labels: {{- include "berth.labels" (list . "executor") | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, delete]}
  - {apiGroups: [""], resources: [podtemplates], verbs: [list, watch, create, delete]}
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [provisioningrequests]
    verbs: [list, watch, create, delete]
---
{{ include "berth.binding" (list . "growth" $namespace) }}
{{- end }}
