{{- if .Values.networkPolicy.enabled }}
{{- $http := false }}
{{- range include "driftline.models" . | fromJson }}
  {{- $http = or $http .config.http }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "driftline.metadata" (list . "") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "driftline.selectorLabels" (list . "") | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - {protocol: TCP, port: metrics}
      from:
        # `helm test`
        - podSelector:
            matchLabels:
              {{- include "driftline.selectorLabels" (list . "test") | nindent 14 }}
        {{- .Values.networkPolicy.metricsFrom | default (list (dict "namespaceSelector" dict)) | toYaml | nindent 8 }}
    {{- if $http }}
    - ports:
        - {protocol: TCP, port: http}
      from:
        {{- .Values.networkPolicy.httpFrom | default (list (dict "podSelector" dict)) | toYaml | nindent 8 }}
    {{- end }}
  egress:
    - ports:
        - {protocol: UDP, port: 53}
        - {protocol: TCP, port: 53}
    # `helm test`
    - ports:
        - {protocol: TCP, port: metrics}
      to:
        - podSelector:
            matchLabels:
              {{- include "driftline.selectorLabels" (list . "") | nindent 14 }}
    {{- with .Values.networkPolicy.egress }}
    {{- toYaml . | nindent 4 }}
    {{- else }}
    - ports:
        {{- range include "driftline.egressPorts" $ | fromJsonArray }}
        - {protocol: TCP, port: {{ . }}}
        {{- end }}
    {{- end }}
{{- end }}
