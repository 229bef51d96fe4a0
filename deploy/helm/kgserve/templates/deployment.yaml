{{- $server := .Values.server }}
{{- $tls := .Values.tls }}
{{- if and $tls.clientAuth (not $tls.secret) }}
{{- fail "tls.clientAuth needs tls.secret" }}
{{- end }}
{{- if not (or .Values.insecure (and $tls.secret (or .Values.tokens.secret $tls.clientAuth))) }}
{{- fail "set tls.secret, with tokens.secret or tls.clientAuth; or set insecure=true" }}
{{- end }}
{{- $source := list "/models" }}
{{- with .Values.sharding.shards }}
{{- $addresses := list }}
{{- range until (int .) }}
{{- $addresses = append $addresses (printf "%s-shard-%d.%s.svc:50051" (include "kgserve.name" $) . $.Release.Namespace) }}
{{- end }}
{{- $source = list (print "--shards=" (join "," $addresses)) }}
{{- if $tls.secret }}
{{- $source = concat $source (list "--shard-ca=/tls/ca.crt" (printf "--shard-name=%s.%s.svc" (include "kgserve.name" $) $.Release.Namespace)) }}
{{- end }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "kgserve.name" . }}
  labels: {{- include "kgserve.labels" (list . "server") | nindent 4 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ $server.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "kgserve.selector" (list . "server") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "kgserve.labels" (list . "server") | nindent 8 }}
    spec: {{- include "kgserve.daemon" (list . $server $source) | nindent 6 }}
