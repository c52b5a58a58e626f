{{/* Short enough for a suffix, and with "siglane" in it, as the alerts expect of a job. */}}
{{- define "siglane.name" -}}
{{- $name := .Release.Name | replace "." "-" | trunc 45 | trimAll "-" -}}
{{- if regexMatch "^[a-z].*" $name | and (contains "siglane" $name) -}}
{{ $name }}
{{- else -}}
siglane-{{ $name }}
{{- end -}}
{{- end -}}

{{- define "siglane.selector" -}}
app.kubernetes.io/name: siglane
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "siglane.labels" -}}
{{ include "siglane.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "siglane.metadata" -}}
name: {{ include "siglane.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "siglane.labels" . | nindent 2 }}
{{- end -}}
