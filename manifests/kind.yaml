# What a kind cluster has in place of network.yaml, whose policies would send the first packet
# of each connection through a process. An object that another file has too is merged into that.

# A folder on the first node binds at once, whereas kind's provisioner takes seconds.
apiVersion: v1
kind: PersistentVolume
metadata: {name: fission-archives}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 8Gi}
  claimRef: {namespace: fission, name: archives}
  local: {path: /var/lib/fission}
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: archives, namespace: fission}
spec: {storageClassName: "", volumeName: fission-archives}
---
# With fixed addresses, nothing waits for the cluster's DNS to start.
apiVersion: v1
kind: Service
metadata: {name: controller, namespace: fission}
spec:
  type: NodePort
  clusterIP: 10.96.0.20
  ports: [{name: http, port: 80, targetPort: 8080, nodePort: 30081}]
---
apiVersion: v1
kind: Service
metadata: {name: executor, namespace: fission}
spec: {clusterIP: 10.96.0.21}
---
apiVersion: v1
kind: Service
metadata: {name: router-internal, namespace: fission}
spec: {clusterIP: 10.96.0.22}
---
apiVersion: v1
kind: Service
metadata: {name: router, namespace: fission}
spec:
  type: NodePort
  ports: [{name: http, port: 80, targetPort: 8888, nodePort: 30080}]
