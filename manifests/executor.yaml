apiVersion: v1
kind: Service
metadata: {name: executor, namespace: fission}
spec:
  selector: {fission.io/component: executor}
  ports: [{name: http, port: 80, targetPort: 8080}]
  # The only pod listens once it is ready, so callers need not wait for a probe as well.
  publishNotReadyAddresses: true
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: executor, namespace: fission}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {fission.io/component: executor}
  template:
    metadata:
      labels: {fission.io/component: executor}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9090"}
    spec:
      serviceAccountName: executor
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: executor
          image: fission-server
          args: [server, executor]
          ports: [{name: http, containerPort: 8080}, {name: metrics, containerPort: 9090}]
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            initialDelaySeconds: 120
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/fission, readOnly: true}
      volumes:
        - name: config
          projected:
            sources:
              - configMap: {name: settings}
              - secret: {name: tokens, items: [{key: internal, path: internal}]}
