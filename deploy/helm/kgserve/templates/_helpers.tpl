{{/* Short enough for a CronJob's name, with its suffix. */}}
{{- define "kgserve.name" -}}
{{- $name := contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) -}}
{{- gt (len $name) 43 | ternary (printf "%s-%s" (trunc 34 $name) (sha256sum $name | trunc 8)) $name -}}
{{- end }}

{{/* These two take the context and a component. */}}
{{- define "kgserve.selector" -}}
app.kubernetes.io/name: {{ (first .).Chart.Name }}
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "kgserve.labels" -}}
{{ include "kgserve.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "kgserve.claim" -}}
{{ .Values.models.existingClaim | default (printf "%s-models" (include "kgserve.name" .)) }}
{{- end }}

{{- define "kgserve.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.image.pullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- end }}

{{- define "kgserve.container" -}}
image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Takes the context and kgtrain's arguments. */}}
{{- define "kgserve.job" -}}
{{- $ := first . -}}
{{- $training := $.Values.training -}}
backoffLimit: 3
# An evicted pod is replaced once it has written its checkpoint, and does not count as a failure.
podReplacementPolicy: Failed
podFailurePolicy:
  rules:
    - action: Ignore
      onPodConditions: [{type: DisruptionTarget, status: "True"}]
    # Bad input or a poor model, which another try would not mend.
    - action: FailJob
      onExitCodes: {containerName: kgtrain, operator: In, values: [1]}
template:
  metadata:
    labels: {{- include "kgserve.labels" (list $ "training") | nindent 6 }}
  spec:
    {{- include "kgserve.pod" $ | nindent 4 }}
    {{- with $training.podSpec }}{{ toYaml . | nindent 4 }}{{ end }}
    restartPolicy: Never
    terminationGracePeriodSeconds: {{ $training.checkpointSeconds }}
    containers:
      - name: kgtrain
        {{- include "kgserve.container" $ | nindent 8 }}
        # The lock also holds back a Job made by hand, which concurrencyPolicy does not.
        command: [flock, --no-fork, /models/.{{ $training.model }}.lock, kgtrain]
        args: {{ last . | toStrings | toJson }}
        resources:
          {{- range list "requests" "limits" }}
          {{ . }}: {cpu: {{ $training.cpu | quote }}, memory: {{ $training.memory | quote }}}
          {{- end }}
        volumeMounts:
          - {name: models, mountPath: /models}
          - {name: data, mountPath: /data, readOnly: true}
    volumes:
      - name: models
        persistentVolumeClaim: {claimName: {{ include "kgserve.claim" $ | quote }}}
      - name: data
        persistentVolumeClaim:
          claimName: {{ required "training.dataClaim must name the volume with the facts" $training.dataClaim | quote }}
          readOnly: true
{{- end }}
