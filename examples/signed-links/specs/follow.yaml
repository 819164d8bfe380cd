apiVersion: fission.io/v1
kind: Function
metadata:
  name: follow
spec:
  environment:
    name: signed-links
  package:
    packageref:
      name: signed-links
    functionName: links.follow
  secrets:
    - name: signing
---
apiVersion: fission.io/v1
kind: HTTPTrigger
metadata:
  name: follow
spec:
  relativeurl: /links/{token}
  methods: [GET]
  functionref:
    type: name
    name: follow
