apiVersion: fission.io/v1
kind: Environment
metadata:
  name: word-count
spec:
  version: 3
  poolsize: 1
  runtime:
    builtin: binary
---
kind: ArchiveUploadSpec
name: app
include: [app/*]
---
apiVersion: fission.io/v1
kind: Package
metadata:
  name: word-count
spec:
  environment:
    name: word-count
  deployment:
    url: archive://app
