apiVersion: fission.io/v1
kind: Function
metadata:
  name: word-count
spec:
  environment:
    name: word-count
  package:
    packageref:
      name: word-count
    functionName: words.sh
---
apiVersion: fission.io/v1
kind: HTTPTrigger
metadata:
  name: word-count
spec:
  relativeurl: /words
  methods: [POST]
  functionref:
    type: name
    name: word-count
