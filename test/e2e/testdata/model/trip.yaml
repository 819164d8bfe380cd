apiVersion: fission.io/v1
kind: Workflow
metadata: {name: trip}
spec:
  startAt: first
  states:
    first: {type: Task, function: {name: clerk}, resultPath: $.first, next: wait}
    wait: {type: Wait, event: go, duration: 2h, resultPath: $.event, next: last}
    last: {type: Task, function: {name: clerk}, resultPath: $.last, end: true}
