{{/* The ports of the brokers, the schema registries and the issuers of tokens, as a JSON list. */}}
{{- define "driftline.egressPorts" -}}
{{- $clients := list (include "driftline.kafkaSettings" . | fromJson) }}
{{- range include "driftline.models" . | fromJson }}
  {{- $clients = concat $clients (list .config.kafka (.config.schema_registry | default dict)) }}
{{- end }}
{{- $ports := list }}
{{- range $settings := $clients }}
{{- range $typed, $value := $settings }}
  {{- $key := lower $typed }}
  {{- $items := toString $value | nospace | lower | splitList "," | compact }}
  {{- if eq $key "bootstrap.servers" }}
    {{- range $items }}
      {{- $ports = append $ports (regexFind ":[0-9]+$" . | trimPrefix ":" | default "9092") }}
    {{- end }}
  {{- else if or (has $key (list "url" "proxy")) (hasSuffix ".endpoint.url" $key) }}
    {{- /* Only the registry's own URL may be a list. */}}
    {{- range eq $key "url" | ternary $items (slice $items 0 (min 1 (len $items))) }}
      {{- $ports = append $ports (include "driftline.urlPort" (list $key .)) }}
    {{- end }}
  {{- else if and (hasPrefix "sasl." $key) (or (has "aws_msk_iam" $items) (has "aws_iam" $items)) }}
    {{- /* AWS's STS, and the agent of EKS Pod Identity. */}}
    {{- $ports = concat $ports (list "443" "80") }}
  {{- end }}
{{- end }}
{{- end }}
{{- uniq $ports | toJson }}
{{- end }}

{{/* Takes (list KEY URL). */}}
{{- define "driftline.urlPort" -}}
{{- $url := regexReplaceAll "\\$\\{[^}]+\\}" (last .) "*" }}
{{- $host := regexReplaceAll "^(\\w+://)?([^/]*@)?([^/?]*).*" $url "${3}" }}
{{- with regexFind ":[0-9]+$" $host }}
  {{- trimPrefix ":" . }}
{{- else }}
  {{- if hasSuffix "*" $host }}
    {{- fail (printf "The network policy cannot tell the port of a %s that ends in a reference. Spell out its port, or set networkPolicy.egress." (first .)) }}
  {{- end }}
  {{- hasPrefix "https:" $url | ternary "443" "80" }}
{{- end }}
{{- end }}
