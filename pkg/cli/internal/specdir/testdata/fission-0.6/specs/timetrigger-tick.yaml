apiVersion: fission.io/v1
kind: TimeTrigger
metadata:
  creationTimestamp: null
  name: tick
  namespace: default
spec:
  cron: 0 0 3 * * *
  functionref:
    name: early
    type: name
