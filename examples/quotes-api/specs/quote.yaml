apiVersion: fission.io/v1
kind: Function
metadata:
  name: quote
spec:
  environment:
    name: quotes-api
  package:
    packageref:
      name: quotes-api
    functionName: index.quote
---
apiVersion: fission.io/v1
kind: HTTPTrigger
metadata:
  name: quote
spec:
  relativeurl: /quotes
  methods: [POST]
  functionref:
    type: name
    name: quote
