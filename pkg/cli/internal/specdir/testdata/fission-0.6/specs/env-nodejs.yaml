apiVersion: fission.io/v1
kind: Environment
metadata:
  clusterName: ""
  creationTimestamp: null
  name: nodejs
  namespace: default
spec:
  TerminationGracePeriod: 360
  allowedFunctionsPerContainer: ""
  builder:
    command: ""
    image: ""
  documentationurl: ""
  poolsize: 3
  resources: {}
  runtime:
    functionendpointport: 0
    image: fission/node-env
    loadendpointpath: ""
    loadendpointport: 0
  version: 1
