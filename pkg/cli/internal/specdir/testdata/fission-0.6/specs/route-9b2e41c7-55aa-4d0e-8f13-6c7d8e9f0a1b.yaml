apiVersion: fission.io/v1
kind: HTTPTrigger
metadata:
  creationTimestamp: null
  name: 9b2e41c7-55aa-4d0e-8f13-6c7d8e9f0a1b
  namespace: default
spec:
  functionref:
    name: early
    type: name
  host: ""
  method: GET
  relativeurl: /from-0.6
