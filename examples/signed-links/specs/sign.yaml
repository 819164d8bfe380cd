apiVersion: fission.io/v1
kind: Function
metadata:
  name: sign
spec:
  environment:
    name: signed-links
  package:
    packageref:
      name: signed-links
    functionName: links.sign
  secrets:
    - name: signing
---
apiVersion: fission.io/v1
kind: HTTPTrigger
metadata:
  name: sign
spec:
  relativeurl: /links
  methods: [POST]
  functionref:
    type: name
    name: sign
