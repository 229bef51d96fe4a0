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
securityContext: {{ toJson .Values.podSecurityContext }}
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
{{- $trains := eq (first (last .)) "fit" -}}
backoffLimit: {{ ternary 4 0 $trains }}
# An evicted pod is replaced once it has written its checkpoint, and does not count as a failure.
podReplacementPolicy: Failed
podFailurePolicy:
  rules:
    - action: Ignore
      onPodConditions: [{type: DisruptionTarget, status: "True"}]
    # A model below the floor, which another try would not mend.
    - action: FailJob
      onExitCodes: {containerName: kgtrain, operator: In, values: [3]}
template:
  metadata:
    labels: {{- include "kgserve.labels" (list $ "training") | nindent 6 }}
  spec:
    {{- include "kgserve.pod" $ | nindent 4 }}
    {{- with $training.podSpec }}{{ toYaml . | nindent 4 }}{{ end }}
    restartPolicy: Never
    # Otherwise the command is process 1, which ignores a SIGTERM that it has no handler for.
    shareProcessNamespace: true
    terminationGracePeriodSeconds: {{ $training.checkpointSeconds }}
    containers:
      - name: kgtrain
        {{- include "kgserve.container" $ | nindent 8 }}
        # The lock also holds back a Job made by hand, which concurrencyPolicy does not. A rollback
        # must not wait for it: after the run, "previous" would be the model that it means to remove.
        command: [flock, --no-fork, {{ if not $trains }}--nonblock, --verbose, {{ end }}/models/.{{ $training.model }}.lock, kgtrain]
        args: {{ last . | toStrings | toJson }}
        resources:
          {{- range list "requests" "limits" }}
          {{ . }}: {cpu: {{ ternary $training.cpu 1 $trains | quote }}, memory: {{ ternary $training.memory (printf "%dMi" (add $.Values.server.modelMemoryMiB 128)) $trains | quote }}}
          {{- end }}
        volumeMounts: {{- include "kgserve.trainingMounts" (list $ $trains) | nindent 10 }}
    volumes: {{- include "kgserve.trainingVolumes" (list $ $trains) | nindent 6 }}
{{- end }}

{{/* These two take the context, and whether the facts are needed. */}}
{{- define "kgserve.trainingMounts" -}}
{{- $ := first . -}}
- {name: models, mountPath: /models}
{{- if last . }}
{{- /* Kubernetes cannot mount one claim as two volumes. */}}
- {name: {{ eq $.Values.training.dataClaim (include "kgserve.claim" $) | ternary "models" "data" }}, mountPath: /data, readOnly: true}
{{- end }}
{{- end }}

{{- define "kgserve.trainingVolumes" -}}
{{- $ := first . -}}
- name: models
  persistentVolumeClaim: {claimName: {{ include "kgserve.claim" $ | quote }}}
{{- if and (last .) (ne $.Values.training.dataClaim (include "kgserve.claim" $)) }}
- name: data
  persistentVolumeClaim:
    claimName: {{ required "training.dataClaim must name the volume with the facts" $.Values.training.dataClaim | quote }}
    readOnly: true
{{- end }}
{{- end }}
