{{- range $key, $model := include "driftline.models" . | fromJson }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "driftline.metadata" (list $ $key) | nindent 2 }}
spec:
  selector:
    {{- include "driftline.selectorLabels" (list $ $key) | nindent 4 }}
  ports:
    - {name: metrics, port: {{ $model.config.metrics.port }}, targetPort: metrics}
    {{- with $model.config.http }}
    - {name: http, port: {{ .port }}, targetPort: http}
    {{- end }}
{{- end }}
