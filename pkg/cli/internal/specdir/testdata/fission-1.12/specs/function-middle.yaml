include:
- app/*
kind: ArchiveUploadSpec
name: app-Ab3X

---
apiVersion: fission.io/v1
kind: Package
metadata:
  creationTimestamp: null
  name: middle-0f7c1a9e-2b3d-4e5f-8a6b-7c8d9e0f1a2b
  namespace: default
spec:
  deployment:
    checksum: {}
    type: url
    url: archive://app-Ab3X
  environment:
    name: python
    namespace: default
  source:
    checksum: {}
status:
  buildstatus: none
  lastUpdateTimestamp: "2021-03-02T09:14:55Z"

---
apiVersion: fission.io/v1
kind: Function
metadata:
  creationTimestamp: null
  name: middle
  namespace: default
spec:
  Concurrency: 5
  InvokeStrategy:
    ExecutionStrategy:
      ExecutorType: poolmgr
      MaxScale: 0
      MinScale: 0
      SpecializationTimeout: 120
      TargetCPUPercent: 0
    StrategyType: execution
  configmaps: null
  environment:
    name: python
    namespace: default
  functionTimeout: 60
  idletimeout: 120
  package:
    functionName: main.main
    packageref:
      name: middle-0f7c1a9e-2b3d-4e5f-8a6b-7c8d9e0f1a2b
      namespace: default
  resources: {}
  secrets: null
