{{- if .Values.serviceMonitor.enabled }}
{{- $monitor := .Values.serviceMonitor }}
{{- range $key, $model := include "driftline.models" . | fromJson }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "driftline.metadata" (list $ $key) | nindent 2 }}
    {{- with $monitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "driftline.selectorLabels" (list $ $key) | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ $monitor.interval }}
      # The target has the model's label too, so that `up` can name a model that never answers.
      honorLabels: true
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ include "driftline.job" $ | quote }}}
        - {action: replace, targetLabel: model, replacement: {{ quote $model.config.name }}}
        {{- with $monitor.relabelings }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with $monitor.metricRelabelings }}
      metricRelabelings:
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
{{- end }}
