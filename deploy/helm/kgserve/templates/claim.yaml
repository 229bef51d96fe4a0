{{- if not .Values.models.existingClaim }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "kgserve.claim" . }}
  labels: {{- include "kgserve.labels" (list . "models") | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [{{ .Values.models.accessMode }}]
  {{- with .Values.models.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.models.size | quote }}}
{{- end }}
