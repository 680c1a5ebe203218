{{/*
A pod template. Takes a dict:
  root, component   as for the labels
  own               this component's `pod` values
  container         what the container runs: args or command, and any ports
  probed            whether it answers the probes
  needs             dicts whose env, volumes and volumeMounts are added to the user's
  annotations       optional
*/}}
{{- define "driftline.pod" -}}
{{- $values := .root.Values }}
{{- $id := list .root .component }}
{{- $pod := mergeOverwrite (deepCopy $values.pod) .own }}
{{- $scratch := dict
  "volumes" (list (dict "name" "tmp" "emptyDir" dict))
  "volumeMounts" (list (dict "name" "tmp" "mountPath" "/tmp")) }}
{{- $lists := dict "env" list "volumes" list "volumeMounts" list }}
{{- range $part := concat (list $scratch) .needs (list $pod) }}
  {{- range $key, $items := $lists }}
    {{- $_ := set $lists $key (concat $items (get $part $key | default list)) }}
  {{- end }}
{{- end -}}
metadata:
  labels:
    {{- merge (include "driftline.labels" $id | fromYaml) ($pod.labels | default dict) | toYaml | nindent 4 }}
  {{- with merge (.annotations | default dict) ($pod.annotations | default dict) }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  serviceAccountName: {{ include "driftline.serviceAccountName" .root }}
  automountServiceAccountToken: false
  enableServiceLinks: false
  {{- with $values.imagePullSecrets }}
  imagePullSecrets:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- range $key := list "securityContext" "terminationGracePeriodSeconds" "priorityClassName" "nodeSelector" "tolerations" "topologySpreadConstraints" "affinity" }}
  {{- with get $pod $key }}
  {{- dict $key . | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  {{- if and .probed (not $pod.affinity) }}
  affinity:
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          podAffinityTerm:
            topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels:
                {{- include "driftline.selectorLabels" $id | nindent 16 }}
  {{- end }}
  containers:
    - name: driftline
      {{- with $values.image }}
      image: "{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.root.Chart.AppVersion }}{{ end }}"
      imagePullPolicy: {{ .pullPolicy }}
      {{- end }}
      {{- toYaml .container | nindent 6 }}
      # The cause of an exit then shows in `kubectl describe pod`.
      terminationMessagePolicy: FallbackToLogsOnError
      {{- $fields := dict "env" $lists.env "volumeMounts" $lists.volumeMounts "securityContext" $pod.containerSecurityContext }}
      {{- $fields = merge $fields (pick $pod "envFrom" "resources") }}
      {{- if .probed }}
        {{- $fields = merge $fields (pick $pod "startupProbe" "livenessProbe" "readinessProbe") }}
      {{- end }}
      {{- range $key, $value := $fields }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
  volumes:
    {{- toYaml $lists.volumes | nindent 4 }}
{{- end }}
