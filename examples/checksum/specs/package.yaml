apiVersion: fission.io/v1
kind: Environment
metadata:
  name: checksum
spec:
  version: 3
  poolsize: 1
  runtime:
    builtin: go
---
kind: ArchiveUploadSpec
name: app
include: [app/*]
---
apiVersion: fission.io/v1
kind: Package
metadata:
  name: checksum
spec:
  environment:
    name: checksum
  source:
    url: archive://app
