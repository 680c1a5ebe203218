{{- range $key, $model := include "driftline.models" . | fromJson }}
{{- if and $.Values.podDisruptionBudget.enabled (gt (int $model.replicas) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "driftline.metadata" (list $ $key) | nindent 2 }}
spec:
  maxUnavailable: {{ $.Values.podDisruptionBudget.maxUnavailable }}
  # Pods are unready while Kafka is away, which must not block a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "driftline.selectorLabels" (list $ $key) | nindent 6 }}
{{- end }}
{{- end }}
