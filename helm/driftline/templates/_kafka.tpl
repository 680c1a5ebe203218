{{/* The shared librdkafka settings, as JSON. Secrets appear as variables and paths only. */}}
{{- define "driftline.kafkaSettings" -}}
{{- $kafka := .Values.kafka }}
{{- $settings := dict "bootstrap.servers" $kafka.bootstrapServers }}
{{- $protocol := "plaintext" }}
{{- if or $kafka.tls.enabled $kafka.tls.ca.existingSecret $kafka.tls.client.existingSecret }}
  {{- $protocol = "ssl" }}
{{- end }}
{{- if $kafka.tls.ca.existingSecret }}
  {{- $_ := set $settings "ssl.ca.location" "/etc/kafka-tls/ca.crt" }}
{{- end }}
{{- if $kafka.tls.client.existingSecret }}
  {{- $_ := set $settings "ssl.certificate.location" "/etc/kafka-tls/tls.crt" }}
  {{- $_ := set $settings "ssl.key.location" "/etc/kafka-tls/tls.key" }}
{{- end }}
{{- if eq $kafka.sasl.mechanism "AWS_MSK_IAM" }}
  {{- $protocol = "sasl_ssl" }}
  {{- $_ := set $settings "sasl.mechanism" $kafka.sasl.mechanism }}
{{- else if $kafka.sasl.existingSecret }}
  {{- $protocol = printf "sasl_%s" $protocol }}
  {{- $_ := set $settings "sasl.mechanism" $kafka.sasl.mechanism }}
  {{- $_ := set $settings "sasl.username" "${KAFKA_USERNAME}" }}
  {{- $_ := set $settings "sasl.password" "${KAFKA_PASSWORD}" }}
{{- end }}
{{- $_ := set $settings "security.protocol" $protocol }}
{{- include "driftline.refuseSecrets" (list "kafka.settings" $kafka.settings) }}
{{- mergeOverwrite $settings $kafka.settings | toJson }}
{{- end }}

{{/* Takes (list WHERE SETTINGS). Settings end up in ConfigMaps and arguments, which many can read. */}}
{{- define "driftline.refuseSecrets" -}}
{{- range $key, $value := last . }}
  {{- $spelledOut := regexReplaceAll "\\$\\{(\\w+|file:[^}]+)\\}" (toString $value) "" }}
  {{- $secret := regexMatch "(?i)(password|passphrase|secret|key\\.pem|jaas\\.config|user\\.info|token)$" $key }}
  {{- if or (and $secret (not (has $spelledOut (list "" ":")))) (regexMatch "://[^/@]*:[^/@]+@" $spelledOut) }}
    {{- fail (printf "%s would put %s in plain sight. Use an existingSecret, or write ${NAME} and set NAME from a Secret in pod.env, or ${file:PATH} and mount one." (first $) $key) }}
  {{- end }}
{{- end }}
{{- end }}

{{/* What a pod needs for those settings: lists named env, volumes and volumeMounts. */}}
{{- define "driftline.kafkaAccess" -}}
{{- with .Values.kafka.sasl }}
{{- if .existingSecret }}
env:
  - name: KAFKA_USERNAME
    valueFrom:
      secretKeyRef: {name: {{ quote .existingSecret }}, key: {{ quote .usernameKey }}}
  - name: KAFKA_PASSWORD
    valueFrom:
      secretKeyRef: {name: {{ quote .existingSecret }}, key: {{ quote .passwordKey }}}
{{- end }}
{{- end }}
{{- with .Values.kafka.tls }}
{{- if or .ca.existingSecret .client.existingSecret }}
volumeMounts:
  - {name: kafka-tls, mountPath: /etc/kafka-tls, readOnly: true}
volumes:
  - name: kafka-tls
    projected:
      sources:
        {{- if .ca.existingSecret }}
        - secret:
            name: {{ quote .ca.existingSecret }}
            items:
              - {key: {{ quote .ca.key }}, path: ca.crt}
        {{- end }}
        {{- if .client.existingSecret }}
        - secret:
            name: {{ quote .client.existingSecret }}
            items:
              - {key: {{ quote .client.certificateKey }}, path: tls.crt}
              - {key: {{ quote .client.privateKeyKey }}, path: tls.key}
        {{- end }}
{{- end }}
{{- end }}
{{- end }}
