{{- $sharding := .Values.sharding }}
{{- range $index := until (int $sharding.shards) }}
{{- $name := printf "%s-shard-%d" (include "kgserve.name" $) $index }}
{{- $own := printf "\nkgserve/shard: \"%d\"" $index }}
{{- $labels := print (include "kgserve.labels" (list $ "shard")) $own }}
{{- $selector := print (include "kgserve.selector" (list $ "shard")) $own }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- nindent 4 $labels }}
spec:
  serviceName: {{ $name }}
  replicas: {{ $sharding.replicas }}
  podManagementPolicy: Parallel
  # For DNS to show a new replica before the next one stops.
  minReadySeconds: 30
  selector:
    matchLabels: {{- nindent 6 $selector }}
  template:
    metadata:
      labels: {{- nindent 8 $labels }}
    spec: {{- include "kgserve.daemon" (list $ $sharding (list "/models" (printf "--shard=%d/%d" $index (int $sharding.shards)))) | nindent 6 }}
---
# Its name resolves to the shard's ready replicas.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- nindent 4 $labels }}
spec:
  clusterIP: None
  selector: {{- nindent 4 $selector }}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
    - {name: http, port: 8080, targetPort: http}
{{- if $.Values.disruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  labels: {{- nindent 4 $labels }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- nindent 6 $selector }}
{{- end }}
{{- end }}
