include:
- hello.js
kind: ArchiveUploadSpec
name: hello-js-Qm7Z

---
apiVersion: fission.io/v1
kind: Package
metadata:
  creationTimestamp: null
  name: recent-6a1d2c3b-4e5f-4071-9283-a4b5c6d7e8f9
spec:
  deployment:
    checksum: {}
    type: url
    url: archive://hello-js-Qm7Z
  environment:
    name: node
    namespace: ""
  source:
    checksum: {}
status:
  buildstatus: none
  lastUpdateTimestamp: "2024-10-11T16:40:02Z"

---
apiVersion: fission.io/v1
kind: Function
metadata:
  creationTimestamp: null
  name: recent
spec:
  InvokeStrategy:
    ExecutionStrategy:
      ExecutorType: poolmgr
      MaxScale: 0
      MinScale: 0
      SpecializationTimeout: 120
      TargetCPUPercent: 0
    StrategyType: execution
  concurrency: 500
  environment:
    name: node
    namespace: ""
  functionTimeout: 60
  idletimeout: 120
  package:
    packageref:
      name: recent-6a1d2c3b-4e5f-4071-9283-a4b5c6d7e8f9
      namespace: ""
  requestsPerPod: 1
  resources: {}
