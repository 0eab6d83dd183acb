{{/* Refuses values that would leave the gateway open, expose a key, or lose sessions. */}}
{{- define "trunkline.checks" -}}
{{- $gateway := .Values.config.gateway -}}

{{- $auth := ternary $gateway.auth dict (kindIs "map" $gateway.auth) -}}
{{- if not (or $auth.apiKeys $auth.jwt) -}}
{{- fail "A shared gateway needs authentication: set config.gateway.auth.apiKeys or config.gateway.auth.jwt." -}}
{{- end -}}

{{- $remedy := "Put it in the Secret that secretName names, and write ${file:/var/run/secrets/trunkline/KEY}." -}}
{{- range $name, $key := $auth.apiKeys -}}
{{- if not (regexMatch "^(sha256:|\\$\\{)" (toString $key)) -}}
{{- fail (printf "The API key %q would be readable in a ConfigMap. %s" $name $remedy) -}}
{{- end -}}
{{- end -}}
{{- range compact (prepend ($gateway.previousSecrets | default list) $gateway.secret) -}}
{{- if not (hasPrefix "${" (toString .)) -}}
{{- fail (printf "The gateway's secret would be readable in a ConfigMap. %s" $remedy) -}}
{{- end -}}
{{- end -}}
{{- if regexMatch "://[^/@:]*:[^$@][^@]*@" .Values.store -}}
{{- fail (printf "The store's password would be readable in a ConfigMap. %s" $remedy) -}}
{{- end -}}
{{- if and $gateway.cluster (not .Values.store) -}}
{{- fail "Set store, and not config.gateway.cluster.store, so that each replica advertises its own address." -}}
{{- end -}}

{{- if and (include "trunkline.replicated" .) (not .Values.store) -}}
{{- $refusal := "More than one replica needs store, a Valkey or Redis address, unless no state is held" -}}
{{- if ne (toString $gateway.stateless) "true" -}}
{{- fail (printf "%s: clients have sessions, since config.gateway.stateless is not true." $refusal) -}}
{{- end -}}
{{- range $name, $server := .Values.config.mcpServers -}}
{{- $modern := and $server.url (eq (toString $server.protocol) "modern") -}}
{{- $shared := eq (toString $server.isolation) "shared" -}}
{{- if not (or $server.disabled $server.openapi $server.operations $modern $shared) -}}
{{- fail (printf "%s: the server %q keeps state for each caller, since it has neither `isolation: shared` nor a url with `protocol: modern`." $refusal $name) -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end -}}
