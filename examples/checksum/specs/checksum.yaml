apiVersion: fission.io/v1
kind: Function
metadata:
  name: checksum
spec:
  environment:
    name: checksum
  package:
    packageref:
      name: checksum
    functionName: Handler
---
apiVersion: fission.io/v1
kind: HTTPTrigger
metadata:
  name: checksum
spec:
  relativeurl: /checksum
  methods: [POST]
  functionref:
    type: name
    name: checksum
