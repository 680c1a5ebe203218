{{- define "driftline.name" -}}
{{- .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* Takes a text, and fits it into a DNS label. Long texts that differ stay different. */}}
{{- define "driftline.fit" -}}
{{- if gt (len .) 63 }}{{ trunc 54 . | trimSuffix "-" }}-{{ sha256sum . | trunc 8 }}{{ else }}{{ . }}{{ end }}
{{- end }}

{{- define "driftline.fullname" -}}
{{- $name := include "driftline.name" . }}
{{- $full := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) }}
{{- include "driftline.fit" (.Values.fullnameOverride | default $full) }}
{{- end }}

{{/* This and the two label helpers take (list $ COMPONENT): a model's key, producer or test. */}}
{{- define "driftline.componentName" -}}
{{- include "driftline.fit" (printf "%s-%s" (include "driftline.fullname" (first .)) (last .)) }}
{{- end }}

{{/* An empty component selects the whole release. */}}
{{- define "driftline.selectorLabels" -}}
app.kubernetes.io/name: {{ include "driftline.name" (first .) | quote }}
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- with last . }}
app.kubernetes.io/component: {{ quote . }}
{{- end }}
{{- end }}

{{- define "driftline.labels" -}}
{{- $root := first . -}}
{{ include "driftline.selectorLabels" . }}
app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $root.Release.Service }}
helm.sh/chart: {{ printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_" }}
{{- with $root.Values.commonLabels }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* Name, namespace and labels. The labels come last, so that a caller can add to them. */}}
{{- define "driftline.metadata" -}}
{{- $root := first . -}}
name: {{ empty (last .) | ternary (include "driftline.fullname" $root) (include "driftline.componentName" .) }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "driftline.labels" . | nindent 2 }}
{{- end }}

{{- define "driftline.serviceAccountName" -}}
{{- .Values.serviceAccount.name | default (.Values.serviceAccount.create | ternary (include "driftline.fullname" .) "default") }}
{{- end }}

{{/* The release's Prometheus job. Alerts select it, and the dashboard offers it. */}}
{{- define "driftline.job" -}}
{{ .Release.Namespace }}/{{ include "driftline.fullname" . }}
{{- end }}
