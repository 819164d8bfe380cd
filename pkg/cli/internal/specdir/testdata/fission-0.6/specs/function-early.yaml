include:
- hello.js
kind: ArchiveUploadSpec
name: hello-js

---
apiVersion: fission.io/v1
kind: Package
metadata:
  creationTimestamp: null
  name: hello-js-x7kq
  namespace: default
spec:
  buildcmd: ""
  deployment:
    checksum:
      sum: ""
      type: ""
    literal: null
    type: url
    url: archive://hello-js
  environment:
    name: nodejs
    namespace: default
  source:
    checksum:
      sum: ""
      type: ""
    literal: null
    type: ""
    url: ""
status:
  buildlog: ""
  buildstatus: succeeded

---
apiVersion: fission.io/v1
kind: Function
metadata:
  creationTimestamp: null
  name: early
  namespace: default
spec:
  InvokeStrategy:
    ExecutionStrategy:
      ExecutorType: poolmgr
      MaxScale: 0
      MinScale: 0
      TargetCPUPercent: 80
    StrategyType: execution
  configmaps:
  - name: ""
    namespace: ""
  environment:
    name: nodejs
    namespace: default
  package:
    functionName: ""
    packageref:
      name: hello-js-x7kq
      namespace: default
      resourceversion: ""
  resources: {}
  secrets: []
