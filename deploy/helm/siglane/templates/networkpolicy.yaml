{{- if .Values.networkPolicy.enabled }}
{{- /* A rule with no peers would admit everyone, so an empty list gets no rule. */}}
{{- $ingress := list }}
{{- range $port, $peers := dict "grpc" .Values.networkPolicy.clients "metrics" .Values.networkPolicy.monitors }}
  {{- if $peers }}
    {{- $ingress = append $ingress (dict "from" $peers "ports" (list (dict "protocol" "TCP" "port" $port))) }}
  {{- end }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "siglane.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "siglane.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    {{- toYaml $ingress | nindent 4 }}
  # The server opens connections only to RTR caches, and to look them up.
  {{- with .Values.routerKeys.rtr }}
  egress:
    - ports:
        - {protocol: UDP, port: 53}
        - {protocol: TCP, port: 53}
        {{- range . }}
        - {protocol: TCP, port: {{ splitList ":" . | last | atoi }}}
        {{- end }}
  {{- else }}
  egress: []
  {{- end }}
{{- end }}
