apiVersion: fission.io/v1
kind: DeploymentConfig
name: latest
uid: 52b8c6f4-0d9e-4f21-8377-9e8d7c6b5127
---
apiVersion: fission.io/v1
kind: Environment
metadata:
  name: node-latest
spec:
  builder: {}
  imagepullsecret: ""
  keeparchive: false
  poolsize: 1
  resources: {}
  runtime:
    image: ghcr.io/fission/node-env
  terminationGracePeriod: 360
  version: 3
status: {}
---
include:
- hello.js
kind: ArchiveUploadSpec
name: hello-js-Zz01
---
apiVersion: fission.io/v1
kind: Package
metadata:
  name: latest
spec:
  deployment:
    checksum: {}
    oci: null
    url: archive://hello-js-Zz01
  environment:
    name: node-latest
    namespace: ""
  source:
    checksum: {}
status:
  buildstatus: none
  lastUpdateTimestamp: null
---
apiVersion: fission.io/v1
kind: Function
metadata:
  name: latest
spec:
  InvokeStrategy:
    ExecutionStrategy:
      ExecutorType: newdeploy
      MaxScale: 1
      MinScale: 1
      SpecializationTimeout: 120
      TargetCPUPercent: 0
    StrategyType: execution
  environment:
    name: node-latest
    namespace: ""
  functionTimeout: 60
  package:
    packageref:
      name: latest
      namespace: ""
  resources: {}
  streaming:
    idleTimeoutSeconds: 60
    protocol: auto
  tool:
    description: Says hello
    inputSchema:
      properties:
        name:
          type: string
      type: object
status: {}
---
apiVersion: fission.io/v1
kind: HTTPTrigger
metadata:
  name: latest
spec:
  corsConfig:
    allowOrigins:
    - https://example.com
    maxAge: 10m
  createingress: false
  functionref:
    functionweights: null
    name: latest
    type: name
  host: ""
  method: ""
  methods:
  - GET
  prefix: ""
  relativeurl: /from-1.27
  routeConfig: {}
status: {}
