apiVersion: fission.io/v1
kind: MessageQueueTrigger
metadata:
  creationTimestamp: null
  name: events
spec:
  contentType: application/json
  cooldownPeriod: 300
  errorTopic: ""
  functionref:
    functionweights: null
    name: recent
    type: name
  maxReplicaCount: 100
  maxRetries: 0
  messageQueueType: kafka
  metadata:
    bootstrapServers: 127.0.0.1:9
  minReplicaCount: 0
  mqtkind: keda
  pollingInterval: 30
  topic: events
