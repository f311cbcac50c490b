{{- /* Binds a ClusterRole. Takes a list: the root, the role's suffix, and a namespace or "". */}}
{{- define "berth.binding" -}}
{{- $root := first . }}
{{- $role := printf "%s.%s" (include "berth.clusterWideName" $root) (index . 1) -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ ternary "ClusterRoleBinding" "RoleBinding" (empty (last .)) }}
metadata:
  name: {{ $role }}
  {{- with last . }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "berth.labels" (list $root "executor") | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }}}
subjects:
  - kind: ServiceAccount
    name: {{ include "berth.name" $root }}-executor
    namespace: {{ quote $root.Release.Namespace }}
{{- end }}

{{- if .Values.executor.enabled }}
{{- $executor := .Values.executor }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "berth.metadata" (list . "-executor" "executor") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "berth.clusterWideName" . }}.nodes
  labels: {{- include "berth.labels" (list . "executor") | nindent 4 }}
rules:
  # Pods that are not ours take room too.
  - {apiGroups: [""], resources: [nodes, pods], verbs: [list, watch]}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list, watch]}
  # GPUs that nodes offer through DRA, and who has them.
  - {apiGroups: [resource.k8s.io], resources: [resourceslices, resourceclaims], verbs: [list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses], verbs: [get]}
  {{- if $executor.cordonNodes }}
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
  {{- end }}
  {{- if $executor.impersonate }}
  - {apiGroups: [""], resources: [users, groups, serviceaccounts], verbs: [impersonate]}
  {{- end }}
  {{- if eq $executor.backend "appwrapper" }}
  - {apiGroups: [external.metrics.k8s.io], resources: [cluster-external-metric], verbs: [list]}
  {{- end }}
---
{{ include "berth.binding" (list . "nodes" "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "berth.clusterWideName" . }}.jobs
  labels: {{- include "berth.labels" (list . "executor") | nindent 4 }}
rules:
  {{- if eq $executor.backend "appwrapper" }}
  - apiGroups: [workload.codeflare.dev, mcad.ibm.com]
    resources: [appwrappers]
    verbs: [get, list, watch, create, delete]
  # The operator checks that a wrapper's creator could create what is in it.
  - {apiGroups: [""], resources: [pods, services], verbs: [create]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [create]}
  {{- else }}
  - {apiGroups: [""], resources: [pods, services], verbs: [get, create, delete]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [get, create, delete]}
  {{- end }}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [create, delete]}
  - {apiGroups: [""], resources: [events], verbs: [list]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  {{- if $executor.allowExec }}
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  - {apiGroups: [""], resources: [pods/exec, pods/portforward], verbs: [get, create]}
  {{- end }}
  - {apiGroups: [metrics.k8s.io], resources: [pods], verbs: [list]}
{{- range $executor.namespaces | default (list "") }}
---
{{ include "berth.binding" (list $ "jobs" .) }}
{{- end }}
{{- end }}
