image: {repository: registry.example/ml/driftline}
imagePullSecrets: [{name: registry}]
commonLabels: {team: risk}
kafka:
  bootstrapServers: a.kafka:9093,b.kafka:9094
  sasl: {existingSecret: kafka-user}
  tls:
    ca: {existingSecret: kafka-ca}
    client: {existingSecret: kafka-user, certificateKey: user.crt, privateKeyKey: user.key}
  settings: {client.rack: a, message.max.bytes: 2000000}
models:
  fraud:
    replicas: 3
    config:
      input: {topic: payments, id: payment_id}
      features: {amount: numeric, card.country: nominal, "y": numeric, "{{ odd }}": nominal}
      target: {name: is_fraud, classes: ["no", "yes"]}
      learner: {kind: oga, seed: 12345678}
      kafka: {client.rack: b}
      http: {}
    httpToken: {existingSecret: fraud-http}
    pod:
      resources: {limits: {memory: 4Gi}}
      env: [{name: REGION, value: eu}]
      nodeSelector: {pool: ml}
  prices:
    config:
      name: Prices_v2
      input: {topic: quotes}
      features: {size: numeric}
      target: {name: price, task: regression}
      shards: 2
producer: {enabled: true, source: sea, topic: quotes}
serviceAccount: {annotations: {owner: risk}}
serviceMonitor: {enabled: true, labels: {release: monitoring}}
prometheusRule:
  enabled: true
  labels: {release: monitoring}
  alertLabels: {team: risk}
  runbookUrl: https://wiki.example/runbook
  alerts:
    DriftlineLabelsDriedUp: {enabled: false}
    DriftlineLagging: {for: 30m, labels: {severity: critical}}
dashboard: {enabled: true}
networkPolicy:
  enabled: true
  metricsFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
