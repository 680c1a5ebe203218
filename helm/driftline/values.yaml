# No image is published. Build docker/Dockerfile, push it, and name it here.
image:
  repository: driftline
  # Empty means the chart's appVersion.
  tag: ""
  # sha256:..., used in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

nameOverride: ""
fullnameOverride: ""
# Added to every resource.
commonLabels: {}
# Where the models serve metrics, probes and predictions. "::" is IPv6 as well as IPv4.
listenAddress: 0.0.0.0

# The connection that the models and the producer share.
kafka:
  bootstrapServers: kafka:9092
  sasl:
    # A Secret with a user name and a password. Naming one turns SASL on.
    existingSecret: ""
    # AWS_MSK_IAM needs no Secret, turns SASL and TLS on, and signs in with the pod's AWS role.
    # The image must have the extra `msk`.
    mechanism: SCRAM-SHA-512
    usernameKey: username
    passwordKey: password
  tls:
    # Needed only for brokers whose certificate a public authority signed.
    enabled: false
    # A Secret with the authority that signed the brokers' certificate. Naming one turns TLS on.
    ca:
      existingSecret: ""
      key: ca.crt
    # A Secret with this client's certificate and key, in PEM. Naming one turns TLS on.
    client:
      existingSecret: ""
      certificateKey: tls.crt
      privateKeyKey: tls.key
  # Any other librdkafka settings. ${NAME} is read from the pod's environment, and ${file:PATH}
  # from a mounted file.
  settings: {}

# One Deployment for each entry. While there are none, the chart runs an example: the model in
# files/example.yaml, and the producer to feed it.
models: {}
#  fraud:
#    # The whole config of `driftline serve`. `name` defaults to the entry's key, `kafka` is laid
#    # over the settings above, and the chart sets `metrics` and `http.host`.
#    config:
#      input: {topic: payments, id: payment_id}
#      features: {amount: numeric, card.country: nominal}
#      target: {name: is_fraud}
#      http: {port: 8080}
#    # With `http`, a Secret that holds the token.
#    httpToken: {existingSecret: fraud-http, key: token}
#    # Default: one for each shard. Any more stand by.
#    replicas: 2
#    # Any key of `pod`, below.
#    pod:
#      resources: {limits: {memory: 4Gi}}

# Sends a generator's or a file's rows to a topic, without end.
producer:
  # The example runs it whatever this says, on payments of its own, and writes to the topics
  # TOPIC-payments and TOPIC-chargebacks.
  enabled: false
  source: agrawal:drift_every=60000
  topic: driftline-example
  # Rows a second.
  rate: 200
  # More options of `driftline produce`.
  extraArgs: []
  pod: {}

# Settings of every pod. A model's or the producer's own `pod` is laid over these: maps are merged,
# and lists are replaced.
pod:
  # No CPU limit: throttling delays commits, and a replica hardly uses more than one core.
  resources:
    requests: {cpu: 250m, memory: 384Mi}
    # Leaves room for the events that wait for a label.
    limits: {memory: 2Gi}
  labels: {}
  annotations: {}
  env: []
  envFrom: []
  volumes: []
  volumeMounts: []
  nodeSelector: {}
  tolerations: []
  # Empty means that a model's replicas prefer different nodes.
  affinity: {}
  topologySpreadConstraints: []
  priorityClassName: ""
  # Time to save the model. A pod that is killed first loses nothing, but its successor replays.
  terminationGracePeriodSeconds: 60
  # These two meet the restricted Pod Security Standard. The image runs as 10001, or as any user
  # that the platform assigns.
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
  containerSecurityContext:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}
  # Models only. /healthz passes while a model waits for Kafka or restores, however long that takes.
  startupProbe:
    httpGet: {path: /healthz, port: metrics}
    periodSeconds: 2
    timeoutSeconds: 2
    failureThreshold: 90
  livenessProbe:
    httpGet: {path: /healthz, port: metrics}
    periodSeconds: 20
    timeoutSeconds: 10
    failureThreshold: 6
  readinessProbe:
    httpGet: {path: /readyz, port: metrics}
    periodSeconds: 5
    timeoutSeconds: 5
    failureThreshold: 3

rollout:
  # How long a new pod must stay ready before an old one is stopped.
  minReadySeconds: 10
  # Allows for a long restore.
  progressDeadlineSeconds: 1800

# For each model with two replicas or more.
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

serviceAccount:
  create: true
  # Empty means the release's full name or, if none is created, `default`.
  name: ""
  annotations: {}

# These two need the Prometheus Operator. `labels` must match what your Prometheus selects.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 15s
  relabelings: []
  metricRelabelings: []
prometheusRule:
  enabled: false
  labels: {}
  # Added to every alert, for routing.
  alertLabels: {}
  # Where you serve docs/runbook.md. Each alert then links to its entry.
  runbookUrl: ""
  # Changes to the alerts in files/alerts.yaml, by name.
  alerts: {}
  #  DriftlineLabelsDriedUp: {enabled: false}
  #  DriftlineLagging: {for: 30m, labels: {severity: critical}}

# A ConfigMap for Grafana's dashboard sidecar. It shows every release, so enable it in one.
dashboard:
  enabled: false
  # Empty means the release's namespace.
  namespace: ""
  labels: {grafana_dashboard: "1"}
  annotations: {}

networkPolicy:
  enabled: false
  # Peers that may read the metrics port, such as your Prometheus. Empty means any pod.
  metricsFrom: []
  # Peers that may ask a model over HTTP. Empty means the pods of the release's namespace.
  httpFrom: []
  # Egress rules besides DNS. Empty means, at any address, the ports of the bootstrap servers, the
  # schema registries and the services that issue tokens.
  egress: []
