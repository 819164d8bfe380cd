apiVersion: v1
kind: Service
metadata: {name: router, namespace: fission}
spec:
  # Plain HTTP would carry keys and tokens in the clear. The installer chooses another type, and adds the port of HTTPS.
  type: ClusterIP
  selector: {fission.io/component: router}
  ports: [{name: http, port: 80, targetPort: 8888}]
---
# Triggers and "fission fn test" call any function here, with a credential.
apiVersion: v1
kind: Service
metadata: {name: router-internal, namespace: fission}
spec:
  selector: {fission.io/component: router}
  ports: [{name: http, port: 80, targetPort: 8889}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: router, namespace: fission}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {fission.io/component: router}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: router, namespace: fission}
spec:
  replicas: 1
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 100%}
  selector:
    matchLabels: {fission.io/component: router}
  template:
    metadata:
      labels: {fission.io/component: router}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9090"}
    spec:
      serviceAccountName: router
      # A router leaves as soon as its requests have finished.
      terminationGracePeriodSeconds: 420
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {fission.io/component: router}
          matchLabelKeys: [pod-template-hash]
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: router
          image: fission-server
          args: [server, router]
          ports:
            - {name: http, containerPort: 8888}
            - {name: https, containerPort: 8443}
            - {name: internal, containerPort: 8889}
            - {name: metrics, containerPort: 9090}
          readinessProbe:
            httpGet: {path: /router-healthz, port: internal}
            periodSeconds: 1
            timeoutSeconds: 5
          # A router that waits for its first table is alive, so this asks only for a connection.
          livenessProbe:
            tcpSocket: {port: internal}
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/fission, readOnly: true}
            - {name: sites, mountPath: /tmp}
      volumes:
        - {name: sites, emptyDir: {}}
        - name: config
          projected:
            sources:
              - configMap: {name: settings}
              - secret: {name: tokens, items: [{key: internal, path: internal}]}
