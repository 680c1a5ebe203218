{{- range $key, $model := include "driftline.models" . | fromJson }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "driftline.metadata" (list $ $key) | nindent 2 }}
data:
  config.yaml: |
    {{- toYaml $model.config | nindent 4 }}
{{- end }}
