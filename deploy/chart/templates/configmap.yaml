{{- include "trunkline.checks" . -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "trunkline.metadata" . | nindent 2 }}
data:
  trunkline.yaml: |
    {{- include "trunkline.config" . | nindent 4 }}
