apiVersion: v1
kind: Service
metadata:
  name: {{ include "kgserve.name" . }}
  labels: {{- include "kgserve.labels" (list . "server") | nindent 4 }}
spec:
  selector: {{- include "kgserve.selector" (list . "server") | nindent 4 }}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
    - {name: http, port: 8080, targetPort: http}
---
# Its name resolves to every ready pod, so that a client can spread its calls over them.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "kgserve.name" . }}-headless
  labels: {{- include "kgserve.labels" (list . "headless") | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "kgserve.selector" (list . "server") | nindent 4 }}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
