{{- if .Values.backup.claim }}
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- /* A CronJob's name has at most 52 characters. */}}
  name: {{ trunc 45 .Release.Name }}-backup
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "partmap.labels" . | nindent 4 }}
spec:
  schedule: {{ .Values.backup.schedule | quote }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 3
      # A node lets a backup take an hour. A pod that never starts must not hold up the later ones.
      activeDeadlineSeconds: 5400
      template:
        metadata:
          # Not the nodes' labels, or their Services and their disruption budget would count this pod.
          labels:
            app.kubernetes.io/name: partmap-backup
            app.kubernetes.io/instance: {{ .Release.Name | quote }}
        spec:
          restartPolicy: Never
          enableServiceLinks: false
          automountServiceAccountToken: false
          securityContext: {{- toYaml .Values.podSecurityContext | nindent 12 }}
          {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" }}
          {{- with get $.Values $field }}
          {{ $field }}: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- end }}
          containers:
            - name: backup
              image: {{ .Values.image | quote }}
              args:
                - backup
                - /backups/
                - --keep={{ int64 .Values.backup.keep }}
                - --endpoints={{ include "partmap.host" . }}:7400
                - --timeout=1m
                {{- if not .Values.insecure }}
                - --ca-file=/etc/partmap/ca.crt
                - --token-file=/etc/partmap/backup.token
                {{- end }}
              resources:
                requests: {cpu: 50m, memory: 64Mi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities:
                  drop: [ALL]
              volumeMounts:
                - {name: backups, mountPath: /backups}
                {{- if not .Values.insecure }}
                - {name: secrets, mountPath: /etc/partmap, readOnly: true}
                {{- end }}
          volumes:
            - name: backups
              persistentVolumeClaim:
                claimName: {{ .Values.backup.claim | quote }}
            {{- if not .Values.insecure }}
            - name: secrets
              projected:
                defaultMode: 288 # 0440
                sources:
                  - secret:
                      name: {{ .Values.secrets.tls | quote }}
                      items:
                        - {key: ca.crt, path: ca.crt}
                  - secret:
                      name: {{ .Values.secrets.tokens | quote }}
                      items:
                        - {key: backup.token, path: backup.token}
            {{- end }}
{{- end }}
