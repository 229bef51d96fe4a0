{{- if .Values.serviceMonitor.enabled }}
{{- $monitor := .Values.serviceMonitor }}
{{- if and .Values.tls.clientAuth (not $monitor.tlsConfig) }}
{{- fail "with tls.clientAuth, serviceMonitor.tlsConfig must give Prometheus a client certificate" }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "kgserve.name" . }}
  labels:
    {{- include "kgserve.labels" (list . "server") | nindent 4 }}
    {{- with $monitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {{- omit (include "kgserve.selector" (list . "server") | fromYaml) "app.kubernetes.io/component" | toYaml | nindent 6 }}
    matchExpressions: [{key: app.kubernetes.io/component, operator: In, values: [server, shard]}]
  endpoints:
    - port: http
      interval: {{ $monitor.interval }}
      {{- with .Values.tokens.secret }}
      authorization:
        credentials: {name: {{ quote . }}, key: {{ quote $monitor.tokenKey }}}
      {{- end }}
      {{- if .Values.tls.secret }}
      scheme: https
      {{- $usual := dict "serverName" (printf "%s.%s.svc" (include "kgserve.name" .) .Release.Namespace) "ca" (dict "secret" (dict "name" .Values.tls.secret "key" "ca.crt")) }}
      tlsConfig: {{ $monitor.tlsConfig | default $usual | toJson }}
      {{- end }}
{{- end }}
