apiVersion: fission.io/v1
kind: TimeTrigger
metadata:
  creationTimestamp: null
  name: nightly
spec:
  cron: 0 1 * * *
  functionref:
    functionweights: null
    name: recent
    type: name
  method: ""
  subpath: ""
