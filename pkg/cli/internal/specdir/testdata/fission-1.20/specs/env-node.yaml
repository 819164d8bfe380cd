apiVersion: fission.io/v1
kind: Environment
metadata:
  creationTimestamp: null
  name: node
spec:
  builder:
    container:
      name: ""
      resources: {}
  imagepullsecret: ""
  keeparchive: false
  poolsize: 1
  resources: {}
  runtime:
    container:
      name: node
      resources: {}
    image: ghcr.io/fission/node-env
    podspec:
      containers:
      - name: node
        resources: {}
  version: 3
