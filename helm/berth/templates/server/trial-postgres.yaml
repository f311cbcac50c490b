{{- if and .Values.server.enabled (not .Values.server.database.existingSecret) }}
{{- $trial := .Values.server.database.trial }}
{{- $name := printf "%s-postgres" (include "berth.name" .) }}
apiVersion: v1
kind: Secret
metadata: {{- include "berth.metadata" (list . "-postgres" "postgres") | nindent 2 }}
data:
  password: {{ dig "data" "password" (randAlphaNum 32 | b64enc) (lookup "v1" "Secret" .Release.Namespace $name) | quote }}
---
apiVersion: v1
kind: Service
metadata: {{- include "berth.metadata" (list . "-postgres" "postgres") | nindent 2 }}
spec:
  selector: {{- include "berth.selector" (list . "postgres") | nindent 4 }}
  ports:
    - {name: postgres, port: 5432}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "berth.metadata" (list . "-postgres" "postgres") | nindent 2 }}
spec:
  serviceName: {{ $name }}
  # The password goes with the release, so data that stayed would lock the next one out.
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
  selector:
    matchLabels: {{- include "berth.selector" (list . "postgres") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "berth.selector" (list . "postgres") | nindent 8 }}
    spec:
      {{- /* 999 is the image's user postgres. */}}
      {{- $values := set (deepCopy .Values) "podSecurityContext" (merge (dict "runAsUser" 999 "runAsGroup" 999 "fsGroup" 999 "fsGroupChangePolicy" "OnRootMismatch") .Values.podSecurityContext) }}
      {{- include "berth.pod" (list (dict "Values" $values "Release" .Release) .Values.server) | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: postgres
          image: {{ quote $trial.image }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          env:
            - {name: POSTGRES_USER, value: berth}
            - {name: PGDATA, value: /var/lib/postgresql/data/berth}
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ $name }}, key: password}
          ports:
            - {name: postgres, containerPort: 5432}
          readinessProbe:
            exec:
              command: [pg_isready, --host=127.0.0.1, --username=berth]
            periodSeconds: 3
          resources: {{- toYaml $trial.resources | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
            - {name: sockets, mountPath: /var/run/postgresql}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: sockets, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $trial.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ $trial.size }}}
{{- end }}
