apiVersion: fission.io/v1
kind: KubernetesWatchTrigger
metadata:
  creationTimestamp: null
  name: jobs
spec:
  functionref:
    functionweights: null
    name: recent
    type: name
  labelselector: null
  namespace: ""
  type: job
