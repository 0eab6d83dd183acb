{{- if .Values.serviceMonitor.enabled -}}
# A Service of its own, so that a LoadBalancer never publishes the admin port.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "trunkline.name" . }}-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "trunkline.labels" . | nindent 4 }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  selector:
    {{- include "trunkline.selector" . | nindent 4 }}
  ports:
    - {name: admin, port: 8391, targetPort: admin}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "trunkline.metadata" . | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "trunkline.selector" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: admin
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
{{- end }}
