# The source of driftline/values.schema.json. `make schemas` adds the service's own config schema.
$schema: http://json-schema.org/draft-07/schema#
title: Values of the driftline chart
type: object
additionalProperties: false
required: [image, kafka, pod]
properties:
  global: {type: object, description: Set by a parent chart. Unused.}
  enabled: {type: boolean, description: For a parent chart's `condition`. Unused.}
  image:
    type: object
    additionalProperties: false
    required: [repository]
    properties:
      repository: {type: string, minLength: 1, description: Where you pushed the image.}
      tag: {type: string, description: Empty means the chart's appVersion.}
      digest: {type: string, pattern: "^(sha256:[0-9a-f]{64})?$", description: Replaces the tag.}
      pullPolicy: {enum: [Always, IfNotPresent, Never]}
  imagePullSecrets: &objects {type: array, items: {type: object}}
  nameOverride: &text {type: string}
  fullnameOverride: *text
  commonLabels: &texts {type: object, additionalProperties: {type: string}}
  listenAddress: {enum: [0.0.0.0, "::"], description: "The second is IPv6 as well as IPv4."}
  kafka:
    description: The connection that the models and the producer share.
    type: object
    additionalProperties: false
    required: [bootstrapServers]
    properties:
      bootstrapServers: {type: string, minLength: 1, description: "host:port, comma-separated."}
      sasl:
        type: object
        additionalProperties: false
        properties:
          existingSecret: {type: string, description: Naming a Secret turns SASL on.}
          mechanism: {enum: [PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, AWS_MSK_IAM]}
          usernameKey: *text
          passwordKey: *text
      tls:
        type: object
        additionalProperties: false
        properties:
          enabled: &switch {type: boolean}
          ca:
            description: The authority that signed the brokers' certificate.
            type: object
            additionalProperties: false
            properties: {existingSecret: *text, key: *text}
          client:
            description: This client's certificate and key, in PEM.
            type: object
            additionalProperties: false
            properties: {existingSecret: *text, certificateKey: *text, privateKeyKey: *text}
      settings:
        description: Any librdkafka settings.
        type: object
        additionalProperties: {type: [string, number, boolean]}
  models:
    description: One Deployment for each entry. While there are none, the chart runs an example.
    type: object
    propertyNames:
      pattern: "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$"
      not: {enum: [dashboard, producer, test]}
    additionalProperties:
      type: object
      additionalProperties: false
      required: [config]
      properties:
        config: {$ref: "#/$defs/ServiceConfig"}
        replicas: {type: integer, minimum: 0, description: "Default: one for each shard."}
        httpToken:
          description: A Secret with the token of `config.http`.
          type: object
          additionalProperties: false
          properties: {existingSecret: *text, key: *text}
        pod: &pod {$ref: "#/$defs/Pod"}
  producer:
    description: Sends a generator's or a file's rows to a topic, without end.
    type: object
    additionalProperties: false
    properties:
      enabled: *switch
      source: {type: string, minLength: 1, description: "A generator, or a mounted file."}
      topic: {type: string, pattern: "^[A-Za-z0-9._-]+$"}
      rate: {type: number, exclusiveMinimum: 0, description: Rows a second.}
      extraArgs: {type: array, items: *text}
      pod: *pod
  pod: *pod
  rollout:
    type: object
    additionalProperties: false
    properties:
      minReadySeconds: &seconds {type: integer, minimum: 0}
      progressDeadlineSeconds: *seconds
  podDisruptionBudget:
    description: For each model with two replicas or more.
    type: object
    additionalProperties: false
    properties:
      enabled: *switch
      maxUnavailable: {type: [integer, string], minimum: 0, pattern: "^[0-9]+%$"}
  serviceAccount:
    type: object
    additionalProperties: false
    properties: {create: *switch, name: *text, annotations: *texts}
  serviceMonitor:
    type: object
    additionalProperties: false
    properties:
      enabled: *switch
      labels: *texts
      interval: &duration {type: string, pattern: "^([0-9]+(ms|[smhdw]))+$"}
      relabelings: *objects
      metricRelabelings: *objects
  prometheusRule:
    type: object
    additionalProperties: false
    properties:
      enabled: *switch
      labels: *texts
      alertLabels: *texts
      runbookUrl: {type: string, description: Where you serve docs/runbook.md.}
      alerts:
        description: Changes to the alerts, by name.
        type: object
        additionalProperties:
          type: object
          additionalProperties: false
          properties:
            {enabled: *switch, expr: *text, for: *duration, labels: *texts, annotations: *texts}
  dashboard:
    description: A ConfigMap for Grafana's dashboard sidecar.
    type: object
    additionalProperties: false
    properties: {enabled: *switch, namespace: *text, labels: *texts, annotations: *texts}
  networkPolicy:
    type: object
    additionalProperties: false
    properties: {enabled: *switch, metricsFrom: *objects, httpFrom: *objects, egress: *objects}
$defs:
  Pod:
    description: Kubernetes settings, passed through whole.
    type: object
    additionalProperties: false
    properties:
      resources: &object {type: object}
      labels: *texts
      annotations: *texts
      env: *objects
      envFrom: *objects
      volumes: *objects
      volumeMounts: *objects
      nodeSelector: *texts
      tolerations: *objects
      affinity: *object
      topologySpreadConstraints: *objects
      priorityClassName: *text
      terminationGracePeriodSeconds: {type: integer, minimum: 1}
      securityContext: *object
      containerSecurityContext: *object
      startupProbe: *object
      livenessProbe: *object
      readinessProbe: *object
