{{- define "trunkline.name" -}}
{{- $name := ternary .Release.Name (printf "%s-trunkline" .Release.Name) (contains "trunkline" .Release.Name) -}}
{{- $name | trunc 55 | trimSuffix "-" -}}
{{- end -}}

{{- define "trunkline.selector" -}}
app.kubernetes.io/name: trunkline
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "trunkline.labels" -}}
{{ include "trunkline.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "trunkline.metadata" -}}
name: {{ include "trunkline.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "trunkline.labels" . | nindent 2 }}
{{- end -}}

{{/* Not empty when more than one replica may run. */}}
{{- define "trunkline.replicated" -}}
{{- if gt (int (ternary .Values.autoscaling.maxReplicas .Values.replicas .Values.autoscaling.enabled)) 1 }}true{{ end -}}
{{- end -}}

{{/* The user's configuration, with what follows from running in a pod. */}}
{{- define "trunkline.config" -}}
{{- $config := deepCopy .Values.config -}}
{{- $gateway := $config.gateway -}}
{{- $any := ternary "[::]" "0.0.0.0" .Values.ipv6 -}}
{{- $pod := ternary "[${POD_IP}]" "${POD_IP}" .Values.ipv6 -}}
{{- $_ := set $gateway "listen" (printf "%s:8390" $any) -}}
{{- $_ = set $gateway "admin" (printf "%s:8391" $any) -}}

{{- $name := include "trunkline.name" . -}}
{{- $host := printf "%s.%s" $name .Release.Namespace -}}
{{- $hosts := list $name $host (printf "%s.svc" $host) (printf "%s.svc.%s" $host .Values.clusterDomain) $pod -}}
{{- $_ = set $gateway "allowedHosts" (concat $hosts ($gateway.allowedHosts | default list)) -}}

{{- if .Values.store -}}
{{- $cluster := dict "store" .Values.store "advertise" (printf "%s:8390" $pod) -}}
{{- $_ = set $gateway "cluster" (merge $cluster ($gateway.cluster | default dict)) -}}
{{- end -}}
{{- if and (or .Values.store (include "trunkline.replicated" .)) (not $gateway.secret) -}}
{{- $_ = required "Replicas share a secret: set secretName to a Secret that has the key gateway-secret." .Values.secretName -}}
{{- $_ = set $gateway "secret" "${file:/var/run/secrets/trunkline/gateway-secret}" -}}
{{- end -}}
{{- toYaml $config -}}
{{- end -}}
