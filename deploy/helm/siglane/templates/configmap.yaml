{{- if or .Values.policy .Values.routerKeys.slurm }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "siglane.metadata" . | nindent 2 }}
data:
  {{- if .Values.policy }}
  policy.toml: |
    {{- include "siglane.policy" . | nindent 4 }}
  {{- end }}
  {{- with .Values.routerKeys.slurm }}
  slurm.json: {{ toJson . }}
  {{- end }}
{{- end }}
