asyncapi: 3.0.0
info:
  title: driftline
  version: "1"
  description: >-
    The topics of one model. Outputs are written in transactions, so read them with
    `isolation.level=read_committed`. `{name}.log` and `{name}.state` are internal.
defaultContentType: application/json

channels:
  events:
    address: "{topic}"
    parameters:
      topic: {description: The config's `input.topic`.}
    messages:
      event:
        summary: The config's features and, if it is known, the target. Other fields are ignored.
        payload: {type: object}
  labels:
    address: "{topic}"
    parameters:
      topic: {description: "The config's `labels.topic`, if it has one."}
    messages:
      label:
        summary: An event's id and, unless `labels.value` is set, its target.
        payload: {type: object}
  predictions:
    address: "{name}.predictions"
    parameters:
      name: {$ref: "#/components/parameters/name"}
    messages:
      prediction:
        summary: One for each usable event, under that event's key.
        payload: {$ref: ./prediction.schema.json}
  rejected:
    address: "{name}.rejected"
    parameters:
      name: {$ref: "#/components/parameters/name"}
    messages:
      rejection:
        summary: One for each unusable record, under that record's key.
        payload: {$ref: ./rejection.schema.json}
  rules:
    address: "{name}.rules"
    description: Compacted, so it keeps each shard's newest snapshot.
    parameters:
      name: {$ref: "#/components/parameters/name"}
    messages:
      snapshot:
        summary: A shard's rules, keyed by its number as text. At most one a second.
        payload: {$ref: ./snapshot.schema.json}
  drift:
    address: "{name}.drift"
    parameters:
      name: {$ref: "#/components/parameters/name"}
    messages:
      driftEvent:
        summary: A shard's quality fell, recovered or settled. Keyed by its number as text.
        payload: {$ref: ./drift.schema.json}

operations:
  readEvents: {action: receive, channel: {$ref: "#/channels/events"}}
  readLabels: {action: receive, channel: {$ref: "#/channels/labels"}}
  publishPredictions: {action: send, channel: {$ref: "#/channels/predictions"}}
  publishRejections: {action: send, channel: {$ref: "#/channels/rejected"}}
  publishRules: {action: send, channel: {$ref: "#/channels/rules"}}
  publishDrift: {action: send, channel: {$ref: "#/channels/drift"}}

components:
  parameters:
    name: {description: The config's `name`.}
