image:
  repository: trunkline
  # The default is the chart's appVersion. Stdio servers need the tag that ends in -stdio.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Trunkline's own configuration. `gateway.auth` is required. Refer to a key of the Secret as
# ${file:/var/run/secrets/trunkline/KEY}.
config:
  mcpServers: {}
  gateway: {}

# An existing Secret, mounted at /var/run/secrets/trunkline. With a store or with several
# replicas it needs the key `gateway-secret`, unless config.gateway.secret is set.
secretName: ""

# More than one needs `store`, unless the configuration holds no state.
replicas: 1

# The Valkey or Redis through which replicas share sessions, such as redis://valkey:6379. With a
# password, put the whole address in the Secret: ${file:/var/run/secrets/trunkline/store}.
store: ""

autoscaling:
  enabled: false
  # `replicas` is the least.
  maxReplicas: 10
  # Of the CPU request.
  targetCPUUtilizationPercentage: 70

disruptionBudget:
  enabled: true
  maxUnavailable: 1

service:
  type: ClusterIP
  port: 8390
  annotations: {}

networkPolicy:
  enabled: true
  # Who may call MCP. An ingress controller in another namespace must be added here.
  clients:
    - podSelector: {}
  # Who may read /metrics.
  scrapers:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: monitoring
  # Egress rules. With none, the gateway may reach anything.
  egress: []

# Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

# For HTTP servers. Add what each stdio process takes; docs/kubernetes.md has the figures.
resources:
  requests:
    cpu: 250m
    memory: 64Mi
  limits:
    cpu: "2"
    memory: 512Mi

# Must exceed config.gateway.drainTimeout (20s) by the 5 s for which a stopping pod keeps serving.
terminationGracePeriodSeconds: 35

# Set it where pods have IPv6 addresses first.
ipv6: false
clusterDomain: cluster.local

# More variables, such as OTEL_EXPORTER_OTLP_ENDPOINT, and more volumes.
env: []
volumes: []
volumeMounts: []

serviceAccountName: ""
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
