# Scrapes every Trunkline sidecar in the namespace. Needs the Prometheus Operator.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: trunkline
spec:
  selector:
    matchLabels:
      trunkline: sidecar
  podMetricsEndpoints:
    - port: trunkline-admin
      path: /metrics
