{{/* A kgserve pod's spec. Takes the context, the values that size it, and what it is to serve. */}}
{{- define "kgserve.daemon" -}}
{{- $ := first . }}
{{- $size := index . 1 }}
{{- $source := last . }}
{{- $server := $.Values.server }}
{{- $tls := $.Values.tls }}
{{- /* Two versions; the bulk calls; gRPC's requests on the way; HTTP's, and the process itself. */}}
{{- $memory := printf "%dMi" (add (mul 2 $size.modelMemoryMiB) $server.bulkMemoryMiB (max $server.bulkMemoryMiB 256) 512) }}
{{- $scheme := $tls.secret | empty | ternary "HTTP" "HTTPS" -}}
{{ include "kgserve.pod" $ }}
{{- with $size.podSpec }}{{ toYaml . | nindent 0 }}{{ end }}
terminationGracePeriodSeconds: {{ add $server.drainDelaySeconds $server.drainTimeoutSeconds 5 }}
containers:
  - name: kgserve
    {{- include "kgserve.container" $ | nindent 4 }}
    command: [kgserve]
    args:
      {{- range $source }}
      - {{ quote . }}
      {{- end }}
      - --wait
      - --log-json
      - --listen=0.0.0.0:50051
      - --http=0.0.0.0:8080
      - --bulk-memory={{ int $server.bulkMemoryMiB }}M
      - --drain-delay={{ $server.drainDelaySeconds }}
      - --drain-timeout={{ $server.drainTimeoutSeconds }}
      - --max-connection-age={{ $server.maxConnectionAgeSeconds }}
      {{- if $tls.secret }}
      - --tls-cert=/tls/tls.crt
      - --tls-key=/tls/tls.key
      {{- end }}
      {{- if $tls.clientAuth }}
      - --tls-client-ca=/tls/ca.crt
      {{- end }}
      {{- if $.Values.tokens.secret }}
      - --tokens=/auth/tokens
      {{- end }}
      {{- if $.Values.insecure }}
      - --insecure
      {{- end }}
      {{- range $server.extraArgs }}
      - {{ quote . }}
      {{- end }}
    ports:
      - {name: grpc, containerPort: 50051}
      - {name: http, containerPort: 8080}
    startupProbe:
      httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
      periodSeconds: 1
      failureThreshold: {{ int $server.startupSeconds }}
    readinessProbe:
      httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
      periodSeconds: 2
      timeoutSeconds: 2
    livenessProbe:
      httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
      timeoutSeconds: 5
    resources:
      {{- range list "requests" "limits" }}
      {{ . }}: {cpu: {{ $size.cpu | quote }}, memory: {{ $memory }}}
      {{- end }}
    volumeMounts:
      {{- if has "/models" $source }}
      - {name: models, mountPath: /models, readOnly: true}
      {{- end }}
      {{- if $tls.secret }}
      - {name: tls, mountPath: /tls, readOnly: true}
      {{- end }}
      {{- if $.Values.tokens.secret }}
      - {name: auth, mountPath: /auth, readOnly: true}
      {{- end }}
volumes:
  {{- if has "/models" $source }}
  - name: models
    persistentVolumeClaim: {claimName: {{ include "kgserve.claim" $ | quote }}}
  {{- end }}
  {{- range $volume, $secret := dict "tls" $tls.secret "auth" $.Values.tokens.secret }}
  {{- if $secret }}
  - name: {{ $volume }}
    secret: {secretName: {{ quote $secret }}, defaultMode: 288} # 0440
  {{- end }}
  {{- end }}
{{- end }}
