apiVersion: fission.io/v1
kind: HTTPTrigger
metadata:
  creationTimestamp: null
  name: middle
  namespace: default
spec:
  createingress: false
  functionref:
    functionweights: null
    name: middle
    type: name
  host: ""
  ingressconfig:
    annotations: null
    host: '*'
    path: /from-1.12
    tls: ""
  method: GET
  relativeurl: /from-1.12
