{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "trunkline.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "trunkline.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if .Values.networkPolicy.egress }}, Egress{{ end }}]
  ingress:
    - ports:
        - port: 8390
      from:
        # Replicas forward to each other.
        - podSelector:
            matchLabels:
              {{- include "trunkline.selector" . | nindent 14 }}
        {{- with .Values.networkPolicy.clients }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    {{- /* An empty `from` would admit everybody. */}}
    {{- with .Values.networkPolicy.scrapers }}
    - ports:
        - port: 8391
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
  {{- with .Values.networkPolicy.egress }}
  egress:
    - ports:
        - port: 8390
      to:
        - podSelector:
            matchLabels:
              {{- include "trunkline.selector" $ | nindent 14 }}
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
