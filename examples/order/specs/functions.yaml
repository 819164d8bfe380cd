apiVersion: fission.io/v1
kind: Environment
metadata:
  name: order
spec:
  version: 3
  poolsize: 1
  runtime:
    builtin: node
---
kind: ArchiveUploadSpec
name: app
include: [app/*]
---
apiVersion: fission.io/v1
kind: Package
metadata:
  name: order
spec:
  environment:
    name: order
  deployment:
    url: archive://app
---
apiVersion: fission.io/v1
kind: Function
metadata:
  name: charge
spec:
  environment:
    name: order
  package:
    packageref:
      name: order
    functionName: index.charge
---
apiVersion: fission.io/v1
kind: Function
metadata:
  name: ship
spec:
  environment:
    name: order
  package:
    packageref:
      name: order
    functionName: index.ship
---
apiVersion: fission.io/v1
kind: Function
metadata:
  name: refund
spec:
  environment:
    name: order
  package:
    packageref:
      name: order
    functionName: index.refund
