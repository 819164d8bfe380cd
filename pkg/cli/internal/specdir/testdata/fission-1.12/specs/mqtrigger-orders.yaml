apiVersion: fission.io/v1
kind: MessageQueueTrigger
metadata:
  creationTimestamp: null
  name: orders
  namespace: default
spec:
  contentType: application/json
  cooldownPeriod: 300
  errorTopic: ""
  functionref:
    functionweights: null
    name: middle
    type: name
  maxReplicaCount: 100
  maxRetries: 0
  messageQueueType: nats-streaming
  metadata: {}
  minReplicaCount: 0
  mqtkind: fission
  pollingInterval: 30
  respTopic: orders.done
  topic: orders
