apiVersion: fission.io/v1
kind: HTTPTrigger
metadata:
  creationTimestamp: null
  name: recent
spec:
  createingress: false
  functionref:
    functionweights: null
    name: recent
    type: name
  host: ""
  ingressconfig:
    annotations: null
    host: '*'
    path: /from-1.20
    tls: ""
  method: ""
  methods:
  - GET
  - POST
  prefix: /from-1.20
  relativeurl: ""
