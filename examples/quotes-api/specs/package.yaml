apiVersion: fission.io/v1
kind: Environment
metadata:
  name: quotes-api
spec:
  version: 3
  poolsize: 1
  runtime:
    builtin: node
---
kind: ArchiveUploadSpec
name: app
include: [app/*]
exclude: [node_modules]
---
apiVersion: fission.io/v1
kind: Package
metadata:
  name: quotes-api
spec:
  environment:
    name: quotes-api
  source:
    url: archive://app
