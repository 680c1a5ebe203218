{{- if or .Values.producer.enabled (not .Values.models) }}
{{- $producer := .Values.producer }}
{{- $args := list "produce" $producer.source "--loop" (print "--topic=" $producer.topic) }}
{{- if not .Values.models }}
  {{- $example := (include "driftline.models" . | fromJson).example.config }}
  {{- /* A day has 2,000 payments. Without --resume, a restart would turn their time back. */}}
  {{- $args = list "produce" "payments:fraud=0.03,attack_days=30" "--resume" (print "--topic=" $example.input.topic) }}
  {{- $args = concat $args (list (print "--labels-topic=" $example.labels.topic) "--label-value=1" "--label-delay=2000") }}
{{- end }}
{{- $args = append $args (print "--rate=" (toJson $producer.rate)) }}
{{- range $key, $value := include "driftline.kafkaSettings" . | fromJson }}
  {{- $args = append $args (printf "--kafka=%s=%s" $key (kindIs "string" $value | ternary $value (toJson $value))) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "driftline.metadata" (list . "producer") | nindent 2 }}
spec:
  replicas: 1
  # Two at once would interleave their streams.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "driftline.selectorLabels" (list . "producer") | nindent 6 }}
  template:
    {{- include "driftline.pod" (dict
      "root" .
      "component" "producer"
      "own" $producer.pod
      "needs" (list (include "driftline.kafkaAccess" . | fromYaml))
      "container" (dict "args" (concat $args $producer.extraArgs))
    ) | nindent 4 }}
{{- end }}
