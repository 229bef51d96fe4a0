{{- if .Values.training.enabled }}
{{- $training := .Values.training }}
{{- if kindIs "invalid" $training.minMrr }}
{{- fail "set training.minMrr, the validation MRR below which a model is not published" }}
{{- end }}
{{- $out := printf "/models/%s.kge" $training.model }}
{{- $publish := list "--out" $out "--resume-if-same" "--keep-previous" "--min-mrr" $training.minMrr }}
{{- $fit := list . (concat (list "fit") $training.args $publish) }}
{{- if gt (int $training.ranks) 1 }}
{{- if $training.schedule }}
{{- fail "training.ranks makes an MPIJob, which cannot have a training.schedule" }}
{{- end }}
{{- $job := include "kgserve.mpiJob" $fit }}
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  {{- /* With "-worker-N", it must make a host name. */}}
  name: {{ include "kgserve.name" . | trunc 34 | trimSuffix "-" }}-train-{{ sha256sum $job | trunc 8 }}
  labels: {{- include "kgserve.labels" (list . "training") | nindent 4 }}
spec:
  runPolicy: {cleanPodPolicy: Running, backoffLimit: 4, suspend: {{ $training.suspend }}}
  {{- nindent 2 $job }}
---
# MPI neither encrypts nor authenticates.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "kgserve.name" . }}-ranks
  labels: {{- include "kgserve.labels" (list . "training") | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "kgserve.selector" (list . "rank") | nindent 6 }}
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- include "kgserve.selector" (list . "rank") | nindent 14 }}
{{- else }}
{{- $job := include "kgserve.job" $fit }}
apiVersion: batch/v1
kind: {{ $training.schedule | empty | ternary "Job" "CronJob" }}
metadata:
  {{- /* A Job cannot be changed, so other values make another one. */}}
  name: {{ include "kgserve.name" . }}-train{{ if not $training.schedule }}-{{ sha256sum $job | trunc 8 }}{{ end }}
  labels: {{- include "kgserve.labels" (list . "training") | nindent 4 }}
spec:
  suspend: {{ $training.suspend }}
  {{- if $training.schedule }}
  schedule: {{ quote $training.schedule }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec: {{- nindent 6 $job }}
  {{- else }}
  {{- nindent 2 $job }}
  {{- end }}
{{- end }}
---
# It never runs by itself: it is the pattern for `kubectl create job --from`.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ include "kgserve.name" . }}-rollback
  labels: {{- include "kgserve.labels" (list . "training") | nindent 4 }}
spec:
  suspend: true
  schedule: "0 0 31 2 *"
  jobTemplate:
    spec: {{- include "kgserve.job" (list . (list "rollback" $out)) | nindent 6 }}
{{- end }}
