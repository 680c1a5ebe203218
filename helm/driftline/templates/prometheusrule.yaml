{{- if .Values.prometheusRule.enabled }}
{{- $settings := .Values.prometheusRule }}
{{- $group := (.Files.Get "files/alerts.yaml" | fromYaml).groups | first }}
{{- $names := list }}
{{- $rules := list }}
{{- range $rule := $group.rules }}
  {{- $names = append $names $rule.alert }}
  {{- $changes := get $settings.alerts $rule.alert | default dict }}
  {{- $_ := mergeOverwrite $rule (dict "labels" (deepCopy $settings.alertLabels)) (omit $changes "enabled") }}
  {{- $_ := set $rule "expr" (replace "job=\"driftline\"" (printf "job=%q" (include "driftline.job" $)) $rule.expr) }}
  {{- with $settings.runbookUrl }}
    {{- $_ := set $rule.annotations "runbook_url" (printf "%s#%s" . (lower $rule.alert)) }}
  {{- end }}
  {{- if dig "enabled" true $changes }}
    {{- $rules = append $rules $rule }}
  {{- end }}
{{- end }}
{{- range keys $settings.alerts }}
  {{- if not (has . $names) }}
    {{- fail (printf "prometheusRule.alerts has %s, which is none of %s." . (join ", " $names)) }}
  {{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "driftline.metadata" (list . "") | nindent 2 }}
    {{- with $settings.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  groups:
    - name: {{ $group.name }}
      rules:
        {{- toYaml $rules | nindent 8 }}
{{- end }}
