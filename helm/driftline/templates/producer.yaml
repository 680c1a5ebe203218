{{- if or .Values.producer.enabled (not .Values.models) }}
{{- $producer := .Values.producer }}
{{- $args := list "produce" $producer.source "--loop" (print "--topic=" $producer.topic) (print "--rate=" (toJson $producer.rate)) }}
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
