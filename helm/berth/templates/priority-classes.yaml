{{- $classes := .Values.priorityClasses }}
{{- if $classes.system.create }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ include "berth.systemPriorityClass" . | quote }}
  labels: {{- include "berth.labels" (list . "priority") | nindent 4 }}
description: Berth's own pods.
value: {{ int $classes.system.value }}
{{- end }}
{{- if and .Values.executor.enabled $classes.jobs.create $classes.jobs.name }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ quote $classes.jobs.name }}
  labels: {{- include "berth.labels" (list . "priority") | nindent 4 }}
description: The pods of Berth's jobs. Berth chooses whom they preempt, so Kubernetes must not.
value: {{ int $classes.jobs.value }}
preemptionPolicy: Never
{{- end }}
