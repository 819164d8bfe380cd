apiVersion: fission.io/v1
kind: Function
metadata:
  name: products
spec:
  environment:
    name: quotes-api
  package:
    packageref:
      name: quotes-api
    functionName: index.products
---
apiVersion: fission.io/v1
kind: HTTPTrigger
metadata:
  name: products
spec:
  relativeurl: /products
  methods: [GET]
  functionref:
    type: name
    name: products
