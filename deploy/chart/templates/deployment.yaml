{{- $gateway := (include "trunkline.config" . | fromYaml).gateway -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "trunkline.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "trunkline.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "trunkline.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- /* Only these keys need a restart. The gateway reloads the rest, and keeps its sessions. */}}
        checksum/settings: {{ pick $gateway "listen" "admin" "tls" "secret" "previousSecrets" "cluster" "limits" "audit" | toJson | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      # A Service named trunkline would otherwise add TRUNKLINE_ variables of its own.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      {{- $given := pick .Values "serviceAccountName" "nodeSelector" "tolerations" "affinity" }}
      {{- range $key, $value := set $given "imagePullSecrets" .Values.image.pullSecrets }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "trunkline.selector" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: trunkline
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [serve, --config, /etc/trunkline/trunkline.yaml, --log-format, json]
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: mcp, containerPort: 8390}
            - {name: admin, containerPort: 8391}
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 3
          lifecycle:
            # Keeps serving until the load balancers have heard that the pod is leaving.
            preStop:
              sleep: {seconds: 5}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: config, mountPath: /etc/trunkline, readOnly: true}
            - {name: home, mountPath: /home/nonroot}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.secretName }}
            - {name: secrets, mountPath: /var/run/secrets/trunkline, readOnly: true}
            {{- end }}
            {{- with .Values.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ include "trunkline.name" . }}
        - name: home
          emptyDir: {sizeLimit: 2Gi}
        - name: tmp
          emptyDir: {sizeLimit: 1Gi}
        {{- with .Values.secretName }}
        - name: secrets
          secret:
            secretName: {{ quote . }}
        {{- end }}
        {{- with .Values.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
