apiVersion: fission.io/v1
kind: Function
metadata:
  creationTimestamp: null
  name: web
spec:
  InvokeStrategy:
    ExecutionStrategy:
      ExecutorType: container
      MaxScale: 2
      MinScale: 0
      SpecializationTimeout: 120
      TargetCPUPercent: 0
      hpaMetrics:
      - resource:
          name: cpu
          target:
            averageUtilization: 70
            type: Utilization
        type: Resource
    StrategyType: execution
  environment:
    name: ""
    namespace: ""
  functionTimeout: 60
  idletimeout: 120
  package:
    packageref:
      name: ""
      namespace: ""
  podspec:
    containers:
    - image: example.com/web:1
      name: web
      ports:
      - containerPort: 8888
        name: http-env
      resources: {}
    imagePullSecrets:
    - {}
    terminationGracePeriodSeconds: 360
  resources:
    limits:
      cpu: 200m
      memory: 128Mi
    requests:
      cpu: 100m
      memory: 128Mi
