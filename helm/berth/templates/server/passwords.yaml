{{- if .Values.server.enabled }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (printf "%s-passwords" (include "berth.name" .))).data | default dict }}
apiVersion: v1
kind: Secret
metadata: {{- include "berth.metadata" (list . "-passwords" "server") | nindent 2 }}
data:
  {{- range $name, $account := include "berth.accounts" . | fromJson }}
  {{- if $account.generated }}
  {{ quote $name }}: {{ get $kept $name | default (randAlphaNum 32 | b64enc) | quote }}
  {{- end }}
  {{- end }}
{{- end }}
