# These admit only the callers that each component has. The command line comes through a
# port-forward, which policies do not govern. Every port but the router's public one and
# that of the metrics wants a credential as well, since not every network enforces policies.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: controller, namespace: fission}
spec:
  podSelector:
    matchLabels: {fission.io/component: controller}
  ingress:
    - ports: [{port: 8080}]
      from:
        - podSelector:
            matchExpressions: [{key: fission.io/component, operator: Exists}]
        # Function and build pods fetch their archives.
        - namespaceSelector: {}
          podSelector:
            matchLabels: {fission.io/managed: "true"}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: executor, namespace: fission}
spec:
  podSelector:
    matchLabels: {fission.io/component: executor}
  ingress:
    - ports: [{port: 8080}]
      from:
        - podSelector:
            matchExpressions: [{key: fission.io/component, operator: Exists}]
        - namespaceSelector: {}
          podSelector:
            matchLabels: {fission.io/managed: "true"}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: router, namespace: fission}
spec:
  podSelector:
    matchLabels: {fission.io/component: router}
  ingress:
    - ports: [{port: 8888}, {port: 8443}]
    - ports: [{port: 8889}]
      from:
        - podSelector:
            matchLabels: {fission.io/component: controller}
        # Functions call each other here, with a credential for their namespace.
        - namespaceSelector: {}
          podSelector:
            matchLabels: {fission.io/managed: "true"}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: metrics, namespace: fission}
spec:
  podSelector:
    matchExpressions: [{key: fission.io/component, operator: Exists}]
  ingress:
    - ports: [{port: 9090}]
      from:
        - namespaceSelector: {}
          podSelector:
            matchExpressions: [{key: fission.io/managed, operator: DoesNotExist}]
