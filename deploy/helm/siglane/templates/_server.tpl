{{/* What the server is given: its arguments, its files and its memory. */}}

{{- define "siglane.nonces" -}}
{{- if and (eq .Values.nonces "pool") (not .Values.nodesAreNeverRestoredFromSnapshots) -}}
{{- fail "nonces: pool needs nodesAreNeverRestoredFromSnapshots" -}}
{{- end -}}
{{ .Values.nonces | default (ternary "pool" "hedged" .Values.nodesAreNeverRestoredFromSnapshots) }}
{{- end -}}

{{- define "siglane.args" -}}
{{- /* A socket on [::] takes IPv4 too, but a kernel without IPv6 has none. */ -}}
{{- $host := ternary "[::]" "0.0.0.0" (has "IPv6" (.Values.ipFamilies | default list)) -}}
{{- $args := list "serve"
      (printf "--listen=%s:7443" $host)
      "--listen=unix:/run/siglane/siglane.sock"
      (printf "--metrics-listen=%s:7444" $host)
      (printf "--max-connection-age=%d" (int .Values.maxConnectionAgeSeconds))
      (printf "--workers=%d" (int .Values.cores))
      (printf "--key-cache-mib=%d" (int .Values.keyCacheMiB))
      (print "--backend=" .Values.backend)
      (print "--nonces=" (include "siglane.nonces" .))
      (print "--log-format=" .Values.logFormat) -}}
{{- if .Values.insecure -}}
  {{- $args = append $args "--insecure" -}}
{{- else -}}
  {{- $args = concat $args (list "--tls-cert=/etc/siglane/tls/tls.crt" "--tls-key=/etc/siglane/tls/tls.key") -}}
  {{- if .Values.tls.mutual -}}
    {{- $args = append $args "--tls-client-ca=/etc/siglane/client-ca/ca.crt" -}}
  {{- end -}}
{{- end -}}
{{- with .Values.keys -}}
  {{- if .secretName -}}
    {{- $args = append $args "--keys=/etc/siglane/keys" -}}
  {{- end -}}
  {{- if .passphraseSecretName -}}
    {{- $args = append $args "--passphrase-file=/etc/siglane/passphrase/passphrase" -}}
  {{- end -}}
  {{- range $id, $numbers := .bind -}}
    {{- range $numbers -}}
      {{- /* Helm reads numbers as floats, and would print a large one with an exponent. */ -}}
      {{- $args = append $args (printf "--bind-key=%s=%d" $id (int64 .)) -}}
    {{- end -}}
  {{- end -}}
  {{- range .allowRawSigning -}}
    {{- $args = append $args (print "--allow-raw-signing=" .) -}}
  {{- end -}}
  {{- range .agreement -}}
    {{- $args = append $args (print "--agreement-key=" .) -}}
  {{- end -}}
{{- end -}}
{{- if .Values.allowUnlockedMemory -}}
  {{- $args = append $args "--allow-unlocked-memory" -}}
{{- end -}}
{{- if .Values.policy -}}
  {{- $args = append $args "--policy=/etc/siglane/config/policy.toml" -}}
{{- end -}}
{{- if .Values.auditLog -}}
  {{- $args = append $args "--audit-log=-" -}}
{{- end -}}
{{- if .Values.auditDigests -}}
  {{- if not .Values.auditLog -}}
    {{- fail "auditDigests needs auditLog" -}}
  {{- end -}}
  {{- $args = append $args "--audit-digests" -}}
{{- end -}}
{{- if .Values.binaryCurves -}}
  {{- $args = append $args "--binary-curves" -}}
{{- end -}}
{{- with .Values.routerKeys -}}
  {{- range .rtr -}}
    {{- $args = append $args (print "--rtr=" .) -}}
  {{- end -}}
  {{- with .file -}}
    {{- $args = append $args (print "--router-keys=/etc/siglane/router-keys/" .path) -}}
  {{- end -}}
  {{- if .slurm -}}
    {{- $args = append $args "--slurm=/etc/siglane/config/slurm.json" -}}
  {{- end -}}
{{- end -}}
{{ concat $args .Values.extraArgs | toYaml }}
{{- end -}}

{{/* A list of strings in JSON is one in TOML too. */}}
{{- define "siglane.policy" -}}
version = 1
{{- range .Values.policy }}

[[allow]]
identities = {{ toJson .identities }}
keys = {{ toJson .keys }}
methods = {{ toJson .methods }}
{{- end }}
{{- end -}}

{{/*
The read-only volumes, by their folder in /etc/siglane. The kubelet gives their
files to root and the pod's group, so 0440 is the tightest mode that works.
*/}}
{{- define "siglane.volumes" -}}
{{- if not .Values.insecure }}
tls:
  secret:
    secretName: {{ .Values.tls.secretName | quote }}
    defaultMode: 0440
    items:
      - {key: tls.crt, path: tls.crt}
      - {key: tls.key, path: tls.key}
{{- if .Values.tls.mutual }}
client-ca:
  secret:
    secretName: {{ .Values.tls.clientCaSecretName | default .Values.tls.secretName | quote }}
    defaultMode: 0440
    items:
      - {key: ca.crt, path: ca.crt}
{{- end }}
{{- end }}
{{- with .Values.keys.secretName }}
keys:
  secret:
    secretName: {{ quote . }}
    defaultMode: 0440
{{- end }}
{{- with .Values.keys.passphraseSecretName }}
passphrase:
  secret:
    secretName: {{ quote . }}
    defaultMode: 0440
    items:
      - {key: passphrase, path: passphrase}
{{- end }}
{{- if or .Values.policy .Values.routerKeys.slurm }}
config:
  configMap:
    name: {{ include "siglane.name" . }}
    defaultMode: 0440
{{- end }}
{{- with .Values.routerKeys.file }}
router-keys: {{ toJson .volume }}
{{- end }}
{{- end -}}

{{/* Under overload the server stays within its cache and 300 MiB. */}}
{{- define "siglane.memoryMiB" -}}
{{- $least := add .Values.keyCacheMiB 384 -}}
{{- $memory := int64 .Values.memoryMiB | default $least -}}
{{- if lt $memory $least -}}
{{- fail (printf "memoryMiB must be at least keyCacheMiB + 384, which is %d" $least) -}}
{{- end -}}
{{ $memory }}
{{- end -}}
