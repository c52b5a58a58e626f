{{- $volumes := include "siglane.volumes" . | fromYaml -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "siglane.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ int .Values.replicas }}
  {{- end }}
  minReadySeconds: {{ int .Values.minReadySeconds }}
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      {{- include "siglane.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "siglane.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- /* The server does not watch its policy, so a new one replaces the pods. */}}
        {{- $policy := dict "checksum/policy" (include "siglane.policy" . | sha256sum) }}
        {{- merge $policy .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The delay, then the server's 20 seconds for calls in flight, and a margin.
      terminationGracePeriodSeconds: {{ add .Values.shutdownDelaySeconds 25 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 7443
        runAsGroup: 7443
        fsGroup: 7443
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: siglane
          {{- with .Values.image }}
          {{- $tag := print ":" (.tag | default $.Chart.AppVersion) }}
          image: {{ print .repository (ternary $tag (print "@" .digest) (empty .digest)) | quote }}
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args:
            {{- include "siglane.args" . | nindent 12 }}
          ports:
            - {name: grpc, containerPort: 7443}
            - {name: metrics, containerPort: 7444}
          # Equal, and whole cores: what the static CPU manager asks for.
          resources:
            {{- range list "requests" "limits" }}
            {{ . }}:
              cpu: {{ int $.Values.cores | quote }}
              memory: {{ include "siglane.memoryMiB" $ }}Mi
            {{- end }}
          # In HTTP, since the kubelet's gRPC probe cannot show a certificate.
          startupProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            preStop:
              exec:
                command: [sleep, {{ int .Values.shutdownDelaySeconds | quote }}]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: run, mountPath: /run/siglane}
            {{- range $name, $_ := $volumes }}
            - {name: {{ $name }}, mountPath: /etc/siglane/{{ $name }}, readOnly: true}
            {{- end }}
      volumes:
        - name: run
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
        {{- range $name, $source := $volumes }}
        - name: {{ $name }}
          {{- toYaml $source | nindent 10 }}
        {{- end }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "siglane.selector" $ | nindent 14 }}
        {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $field := list "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
