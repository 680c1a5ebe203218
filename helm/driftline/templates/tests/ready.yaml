{{- $urls := list }}
{{- range $key, $model := include "driftline.models" . | fromJson }}
  {{- if $model.replicas }}
    {{- $urls = append $urls (printf "http://%s:%v/readyz" (include "driftline.componentName" (list $ $key)) $model.config.metrics.port) }}
  {{- end }}
{{- end }}
{{- $pod := include "driftline.pod" (dict
  "root" .
  "component" "test"
  "own" dict
  "needs" list
  "annotations" (dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation")
  "container" (dict "command" (list "python" "-c" (.Files.Get "files/ask_ready.py")) "args" $urls)
) | fromYaml }}
apiVersion: v1
kind: Pod
metadata:
  name: {{ include "driftline.componentName" (list . "test") }}
  namespace: {{ .Release.Namespace | quote }}
  {{- toYaml $pod.metadata | nindent 2 }}
spec:
  restartPolicy: Never
  {{- toYaml $pod.spec | nindent 2 }}
