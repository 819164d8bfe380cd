# Functions may live in any namespace, so most rights are cluster-wide. Routers have none.
apiVersion: v1
kind: ServiceAccount
metadata: {name: controller, namespace: fission}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: executor, namespace: fission}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: router, namespace: fission}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "fission:controller"}
rules:
  # The store.
  - apiGroups: [fission.io]
    resources: ["*"]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [create]
  # Its UID marks the S3 prefix as this installation's.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [fission]
    verbs: [get]
  # Builds.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, create, delete]
  # The server image's pull secret is copied to where builds run.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # The data of apps.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, create, delete]
  # Watch triggers.
  - apiGroups: [""]
    resources: [pods, services, replicationcontrollers]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "fission:controller"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "fission:controller"}
subjects: [{kind: ServiceAccount, name: controller, namespace: fission}]
---
# An Ingress or an HTTPRoute must be in the namespace of the Service that it leads to.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: controller, namespace: fission}
rules:
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes]
    verbs: [list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: controller, namespace: fission}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: controller}
subjects: [{kind: ServiceAccount, name: controller, namespace: fission}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "fission:executor"}
rules:
  # The store, of which it writes status, and what keeps a last good version: marks on
  # revisions, and copies of the Secrets and ConfigMaps that have changed since it was loaded.
  - apiGroups: [fission.io]
    resources: ["*"]
    verbs: [get, list, watch]
  - apiGroups: [fission.io]
    resources: [functions/status, httptriggers/status, environments/status, functionrevisions]
    verbs: [update]
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get, list, watch, create, delete]
  # Instances.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods/log, namespaces]
    verbs: [get]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, create, patch]
  # Only events say why a volume cannot be mounted. The agent's container must fit a namespace's limits.
  - apiGroups: [""]
    resources: [events, limitranges]
    verbs: [list]
  # The server image's pull secret is copied to where functions run.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create, patch]
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "fission:executor"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "fission:executor"}
subjects: [{kind: ServiceAccount, name: executor, namespace: fission}]
---
# What the command line needs. Nobody is bound to it: it lets its holder run code in any namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: user, namespace: fission}
rules:
  - apiGroups: [""]
    resources: [secrets, services]
    resourceNames: [tokens, router]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/portforward]
    verbs: [get, create]
