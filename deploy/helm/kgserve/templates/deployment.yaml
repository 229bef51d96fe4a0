{{- $server := .Values.server }}
{{- $tls := .Values.tls }}
{{- if and $tls.clientAuth (not $tls.secret) }}
{{- fail "tls.clientAuth needs tls.secret" }}
{{- end }}
{{- if not (or .Values.insecure (and $tls.secret (or .Values.tokens.secret $tls.clientAuth))) }}
{{- fail "set tls.secret, with tokens.secret or tls.clientAuth; or set insecure=true" }}
{{- end }}
{{- /* Two versions; the bulk calls; gRPC's requests on the way; HTTP's, and the process itself. */}}
{{- $memory := printf "%dMi" (add (mul 2 $server.modelMemoryMiB) $server.bulkMemoryMiB (max $server.bulkMemoryMiB 256) 512) }}
{{- $scheme := $tls.secret | empty | ternary "HTTP" "HTTPS" }}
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
    spec:
      {{- include "kgserve.pod" . | nindent 6 }}
      {{- with $server.podSpec }}{{ toYaml . | nindent 6 }}{{ end }}
      terminationGracePeriodSeconds: {{ add $server.drainDelaySeconds $server.drainTimeoutSeconds 5 }}
      containers:
        - name: kgserve
          {{- include "kgserve.container" . | nindent 10 }}
          command: [kgserve]
          args:
            - /models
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
            {{- if .Values.tokens.secret }}
            - --tokens=/auth/tokens
            {{- end }}
            {{- if .Values.insecure }}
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
            {{ . }}: {cpu: {{ $server.cpu | quote }}, memory: {{ $memory }}}
            {{- end }}
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true}
            {{- if $tls.secret }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
            {{- if .Values.tokens.secret }}
            - {name: auth, mountPath: /auth, readOnly: true}
            {{- end }}
      volumes:
        - name: models
          persistentVolumeClaim: {claimName: {{ include "kgserve.claim" . | quote }}}
        {{- range $volume, $secret := dict "tls" $tls.secret "auth" .Values.tokens.secret }}
        {{- if $secret }}
        - name: {{ $volume }}
          secret: {secretName: {{ quote $secret }}, defaultMode: 288} # 0440
        {{- end }}
        {{- end }}
