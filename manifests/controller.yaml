apiVersion: v1
kind: Service
metadata: {name: controller, namespace: fission}
spec:
  selector: {fission.io/component: controller}
  ports: [{name: http, port: 80, targetPort: 8080}]
  # The only pod listens once it is ready, so callers need not wait for a probe as well.
  publishNotReadyAddresses: true
---
# Archives, function logs and the built-in broker's messages.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: archives, namespace: fission}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 8Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: controller, namespace: fission}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {fission.io/component: controller}
  template:
    metadata:
      labels: {fission.io/component: controller}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9090"}
    spec:
      serviceAccountName: controller
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          image: fission-server
          args: [server, controller]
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
            - {name: data, mountPath: /var/lib/fission}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: settings}
        - name: data
          persistentVolumeClaim: {claimName: archives}
        - name: scratch
          emptyDir: {}
