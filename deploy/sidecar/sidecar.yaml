# An application with Trunkline beside it at http://127.0.0.1:8390/mcp. Needs Kubernetes 1.29.
apiVersion: v1
kind: ConfigMap
metadata:
  name: agent-trunkline
data:
  trunkline.yaml: |
    mcpServers:
      time:
        command: uvx
        args: [mcp-server-time]
        isolation: shared  # one process for the pod, which keeps memory predictable
      docs:
        url: https://docs.example.com/mcp
        headers:
          Authorization: Bearer ${file:/var/run/secrets/trunkline/docs-token}
        # required: true   # would hold the application back until this server answers
    gateway:
      listen: 127.0.0.1:8390  # only this pod can call, so no key is needed
      admin: 0.0.0.0:8391     # the kubelet and Prometheus come by the pod's address
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: agent
  template:
    metadata:
      labels:
        app.kubernetes.io/name: agent
        trunkline: sidecar
    spec:
      # A stdio server could read the token.
      automountServiceAccountToken: false
      # The application stops first, and the gateway then drains for up to 20 s.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      initContainers:
        - name: trunkline
          image: trunkline:0.1.0-stdio
          # Makes it a sidecar: started before the application, and stopped after it.
          restartPolicy: Always
          args: [serve, --config, /etc/trunkline/trunkline.yaml, --log-format, json]
          ports:
            - name: trunkline-admin
              containerPort: 8391
          # The application starts once this passes, so its first list has the tools.
          startupProbe:
            httpGet: {path: /readyz, port: 8391}
            periodSeconds: 1
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: 8391}
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: 8391}
            timeoutSeconds: 3
          # The gateway and one stdio server; docs/kubernetes.md has the figures.
          resources:
            requests: {cpu: 50m, memory: 192Mi}
            limits: {cpu: "1", memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          # No subPath: the kubelet never updates such a mount, and the gateway reloads on a change.
          volumeMounts:
            - {name: trunkline-config, mountPath: /etc/trunkline, readOnly: true}
            - {name: trunkline-secrets, mountPath: /var/run/secrets/trunkline, readOnly: true}
            - {name: trunkline-home, mountPath: /home/nonroot}
            - {name: trunkline-tmp, mountPath: /tmp}
      containers:
        - name: agent
          image: example.com/agent:1.0.0
          env:
            - {name: MCP_URL, value: "http://127.0.0.1:8390/mcp"}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
      volumes:
        - name: trunkline-config
          configMap: {name: agent-trunkline}
        - name: trunkline-secrets
          # Without the Secret, only the servers that read it fail.
          secret: {secretName: agent-trunkline, optional: true}
        - name: trunkline-home
          emptyDir: {sizeLimit: 2Gi}
        - name: trunkline-tmp
          emptyDir: {sizeLimit: 1Gi}
