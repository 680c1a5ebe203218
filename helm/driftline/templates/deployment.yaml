{{- range $key, $model := include "driftline.models" . | fromJson }}
{{- $id := list $ $key }}
{{- $config := dict
  "env" $model.env
  "volumes" (list (dict "name" "config" "configMap" (dict "name" (include "driftline.componentName" $id))))
  "volumeMounts" (list (dict "name" "config" "mountPath" "/etc/driftline" "readOnly" true)) }}
{{- $container := dict
  "args" (list "serve" "/etc/driftline/config.yaml")
  "ports" (list (dict "name" "metrics" "containerPort" $model.config.metrics.port)) }}
{{- with $model.config.http }}
  {{- $_ := set $container "ports" (append $container.ports (dict "name" "http" "containerPort" .port)) }}
  {{- /* Requests keep coming until every node has heard that the pod has left the Service. */}}
  {{- $_ := set $container "lifecycle" (dict "preStop" (dict "exec" (dict "command" (list "sleep" "5")))) }}
{{- end }}
---
# A model's state is in Kafka, so its pods need no volume and no stable name.
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "driftline.metadata" $id | nindent 2 }}
spec:
  replicas: {{ int $model.replicas }}
  minReadySeconds: {{ int $.Values.rollout.minReadySeconds }}
  progressDeadlineSeconds: {{ int $.Values.rollout.progressDeadlineSeconds }}
  strategy:
    type: RollingUpdate
    # The new pod stands by in the consumer group before the old one hands over.
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "driftline.selectorLabels" $id | nindent 6 }}
  template:
    {{- include "driftline.pod" (dict
      "root" $
      "component" $key
      "own" $model.pod
      "probed" true
      "needs" (list $config (include "driftline.kafkaAccess" $ | fromYaml))
      "annotations" (dict "checksum/config" (toJson $model.config | sha256sum))
      "container" $container
    ) | nindent 4 }}
{{- end }}
