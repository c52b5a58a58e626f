{{- if .Values.serviceMonitor.enabled }}
{{- $metadata := include "siglane.metadata" . | fromYaml }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- merge $metadata (dict "labels" .Values.serviceMonitor.labels) | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "siglane.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
{{- end }}
