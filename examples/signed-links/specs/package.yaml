apiVersion: fission.io/v1
kind: Environment
metadata:
  name: signed-links
spec:
  version: 3
  poolsize: 1
  runtime:
    builtin: python
---
kind: ArchiveUploadSpec
name: app
include: [app/*]
exclude: [__pycache__]
---
apiVersion: fission.io/v1
kind: Package
metadata:
  name: signed-links
spec:
  environment:
    name: signed-links
  deployment:
    url: archive://app
