{{/* Every model by key, as JSON, each with its complete config, replicas, env and pod. */}}
{{- define "driftline.models" -}}
{{- $given := deepCopy .Values.models }}
{{- if not $given }}
  {{- $config := .Files.Get "files/example.yaml" | fromYaml }}
  {{- $_ := set $config "name" (include "driftline.componentName" (list . "example-fraud")) }}
  {{- $_ := set $config.input "topic" (print .Values.producer.topic "-payments") }}
  {{- $_ := set $config.labels "topic" (print .Values.producer.topic "-chargebacks") }}
  {{- $given = dict "example" (dict "config" $config) }}
{{- end }}
{{- $models := dict }}
{{- $keysByName := dict }}
{{- range $key, $model := $given }}
  {{- $config := $model.config }}
  {{- include "driftline.refuseMisreadWords" (list $key $config) }}
  {{- include "driftline.refuseSecrets" (list (printf "models.%s.config.kafka" $key) $config.kafka) }}
  {{- include "driftline.refuseSecrets" (list (printf "models.%s.config.schema_registry" $key) $config.schema_registry) }}
  {{- $name := $config.name | default $key }}
  {{- with get $keysByName $name }}
    {{- fail (printf "models.%s and models.%s are both named %s, so they would share their state. Give each its own name." . $key $name) }}
  {{- end }}
  {{- $_ := set $keysByName $name $key }}
  {{- $_ := set $config "name" $name }}
  {{- $_ := set $config "kafka" (mergeOverwrite (include "driftline.kafkaSettings" $ | fromJson) ($config.kafka | default dict)) }}
  {{- $_ := set $config "metrics" (dict "host" $.Values.listenAddress "port" 9464) }}
  {{- $env := list }}
  {{- if kindIs "map" $config.http }}
    {{- include "driftline.refuseSecrets" (list (printf "models.%s.config.http" $key) (dict "token" ($config.http.token | default ""))) }}
    {{- $_ := set $config "http" (merge (dict "host" $.Values.listenAddress) $config.http (dict "port" 8080)) }}
    {{- with dig "httpToken" "existingSecret" "" $model }}
      {{- $_ := set $config.http "token" "${HTTP_TOKEN}" }}
      {{- $secret := dict "name" . "key" ($model.httpToken.key | default "token") }}
      {{- $env = list (dict "name" "HTTP_TOKEN" "valueFrom" (dict "secretKeyRef" $secret)) }}
    {{- end }}
    {{- if not $config.http.token }}
      {{- fail (printf "models.%s.config.http needs a token. Name a Secret in models.%s.httpToken.existingSecret." $key $key) }}
    {{- end }}
    {{- if eq (int $config.http.port) 9464 }}
      {{- fail (printf "models.%s.config.http.port cannot be 9464, which serves the metrics." $key) }}
    {{- end }}
  {{- end }}
  {{- $replicas := dig "replicas" ($config.shards | default 1) $model }}
  {{- $_ := set $models $key (dict "config" $config "replicas" $replicas "env" $env "pod" ($model.pod | default dict)) }}
{{- end }}
{{- toJson $models }}
{{- end }}

{{/* Takes (list KEY CONFIG). Helm has turned y, no and on into booleans before the chart sees them. */}}
{{- define "driftline.refuseMisreadWords" -}}
{{- $config := last . }}
{{- $misread := or (hasKey $config.features "true") (hasKey $config.features "false") }}
{{- range pick ($config.labels | default dict) "value" "default" | values | concat (dig "target" "classes" nil $config | default list) }}
  {{- $misread = or $misread (kindIs "bool" .) }}
{{- end }}
{{- if $misread }}
  {{- fail (printf "models.%s.config has a feature or class that Helm read as true or false, as it does y, n, yes, no, on and off. Put it in quotes." (first .)) }}
{{- end }}
{{- end }}
