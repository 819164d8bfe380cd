# What "fission install --ha" adds. The installer also gives each Deployment its replicas and spreads them, and the
# controller a scratch folder in place of its volume.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: controller, namespace: fission}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {fission.io/component: controller}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: executor, namespace: fission}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {fission.io/component: executor}
---
# A pod that is stopping, or on a lost node, must get no more connections.
apiVersion: v1
kind: Service
metadata: {name: controller, namespace: fission}
spec: {publishNotReadyAddresses: false}
---
apiVersion: v1
kind: Service
metadata: {name: executor, namespace: fission}
spec: {publishNotReadyAddresses: false}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: leaders, namespace: fission}
spec:
  podSelector:
    matchExpressions: [{key: fission.io/component, operator: In, values: [controller, executor]}]
  ingress:
    - ports: [{port: 8081}]
      from:
        - podSelector:
            matchExpressions: [{key: fission.io/component, operator: In, values: [controller, executor]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: leases, namespace: fission}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: leases, namespace: fission}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: leases}
subjects:
  - {kind: ServiceAccount, name: controller, namespace: fission}
  - {kind: ServiceAccount, name: executor, namespace: fission}
---
# The kubelets' Leases show a lost node first.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: "fission:node-leases", namespace: kube-node-lease}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: "fission:node-leases", namespace: kube-node-lease}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "fission:node-leases"}
subjects: [{kind: ServiceAccount, name: executor, namespace: fission}]
