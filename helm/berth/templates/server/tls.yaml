{{- /* The authority outlasts upgrades, since executors trust it. New hosts get a new certificate. */}}
{{- $tls := .Values.server.tls }}
{{- if and .Values.server.enabled $tls.enabled (not $tls.existingSecret) }}
{{- $name := include "berth.name" . }}
{{- $days := 3650 }}
{{- $hosts := concat (list (include "berth.serviceHost" .) (printf "%s.%s" $name .Release.Namespace) $name "localhost" "127.0.0.1") $tls.hosts }}
{{- $old := lookup "v1" "Secret" .Release.Namespace (include "berth.tlsSecret" .) }}
{{- $data := $old.data }}
{{- if ne (dig "metadata" "annotations" "berth/hosts" "" $old) (join "," $hosts) }}
  {{- $authority := "" }}
  {{- if $data }}
    {{- $authority = buildCustomCert (get $data "ca.crt") (get $data "ca.key") }}
  {{- else }}
    {{- $authority = genCA (printf "%s authority" $name) $days }}
  {{- end }}
  {{- $addresses := list }}
  {{- range $hosts }}
    {{- if regexMatch "^[0-9.]+$|:" . }}{{ $addresses = append $addresses . }}{{ end }}
  {{- end }}
  {{- $names := list }}
  {{- range $hosts }}
    {{- if not (has . $addresses) }}{{ $names = append $names . }}{{ end }}
  {{- end }}
  {{- $issued := genSignedCert $name $addresses $names $days $authority }}
  {{- $data = dict "ca.crt" (b64enc $authority.Cert) "ca.key" (b64enc $authority.Key) "tls.crt" (b64enc $issued.Cert) "tls.key" (b64enc $issued.Key) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata: {{- include "berth.metadata" (list . "-tls" "server") | nindent 2 }}
  annotations:
    berth/hosts: {{ join "," $hosts | quote }}
type: kubernetes.io/tls
data: {{- toYaml $data | nindent 2 }}
{{- end }}
