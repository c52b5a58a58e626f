apiVersion: v1
kind: Service
metadata:
  {{- include "siglane.metadata" . | nindent 2 }}
spec:
  # Headless, so that a client sees every replica and spreads its calls. Behind
  # one address, all the calls of a connection would go to one replica.
  clusterIP: None
  {{- with .Values.ipFamilies }}
  ipFamilies: {{ toJson . }}
  ipFamilyPolicy: {{ ternary "SingleStack" "RequireDualStack" (eq (len .) 1) }}
  {{- end }}
  selector:
    {{- include "siglane.selector" . | nindent 4 }}
  ports:
    - {name: grpc, port: 7443, targetPort: grpc}
    - {name: metrics, port: 7444, targetPort: metrics}
