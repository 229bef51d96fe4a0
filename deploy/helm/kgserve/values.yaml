image:
  repository: kgserve # Built from deploy/Dockerfile, and pushed to your registry.
  tag: "" # The chart's appVersion unless set.
  pullPolicy: IfNotPresent
  pullSecrets: []

# Give tls.secret, with tokens.secret or tls.clientAuth. Or set insecure, and then whoever can reach
# the pods can read the whole graph. Changes to the Secrets take effect without a restart.
tls:
  secret: "" # With tls.crt and tls.key.
  clientAuth: false # Callers need a certificate from the Secret's ca.crt.
tokens:
  secret: "" # With "tokens": one a line.
insecure: false

# This user must be able to write the models' volume, and to read the data's. Most drivers of
# ReadWriteMany volumes ignore fsGroup.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}

# The volume of *.kge files, which training writes and every server reads.
models:
  existingClaim: "" # If empty, a claim is made, which outlives the release.
  storageClass: ""
  accessMode: ReadWriteMany
  size: 10Gi

server:
  replicas: 2 # Unless autoscaling is on.
  cpu: 2 # The request and the limit. Threads follow it.
  # To serve one version of all the models: 2.5 times their files is safe. The container gets twice
  # this, for the next version beside it, and the memory for calls.
  modelMemoryMiB: 512
  bulkMemoryMiB: 256
  startupSeconds: 600 # For the process to answer its first probe.
  drainDelaySeconds: 10 # For endpoints and DNS to drop a stopping pod.
  drainTimeoutSeconds: 20
  maxConnectionAgeSeconds: 120 # How soon clients find a new replica.
  extraArgs: []
  # Such as nodeSelector, tolerations and affinity.
  podSpec: {}

# With shards, the servers above are routers, and hold all of a model but its entities' rows. With
# TLS, the Secret needs ca.crt, and a certificate for NAME.NAMESPACE.svc.
sharding:
  shards: 0 # A change stops all answers until it has rolled out, so make a second release for it.
  replicas: 2 # Of each shard.
  cpu: 2
  modelMemoryMiB: 512 # As server's, for one shard's part.
  podSpec: {}

autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 8
  cpuPercent: 70

disruptionBudget:
  enabled: true
  maxUnavailable: 1

serviceMonitor:
  enabled: false # Needs the Prometheus operator.
  interval: 30s
  labels: {}
  tokenKey: token # Of tokens.secret: it holds one of the tokens, alone.
  # The operator's tlsConfig. If empty, the Secret's ca.crt is trusted for NAME.NAMESPACE.svc.
  tlsConfig: {}

training:
  enabled: false
  schedule: "" # If empty, one Job runs now, and again whenever these values or the image change.
  suspend: false
  model: model # It is published as MODEL.kge.
  dataClaim: "" # Mounted read-only at /data.
  args: [/data/train.tsv] # Of `kgtrain fit`.
  minMrr: null # Required. A model that validates below it is not published, and the Job fails.
  ranks: 1 # More make an MPIJob, which needs Kubeflow's MPI operator.
  mpiRepository: "" # Its image, built from deploy/Dockerfile.mpi. It has image.tag.
  cpu: 4 # This and memory are for each rank.
  memory: 4Gi
  checkpointSeconds: 120 # After SIGTERM, to write a checkpoint.
  podSpec: {}
