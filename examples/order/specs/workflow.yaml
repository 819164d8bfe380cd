apiVersion: fission.io/v1
kind: Workflow
metadata:
  name: order
spec:
  startAt: charge
  defaultRetry: {maxAttempts: 5}
  states:
    charge:
      type: Task
      function: {name: charge}
      resultPath: $.payment
      next: approval
    approval:
      type: Wait
      event: approval
      duration: 24h
      resultPath: $.approval
      next: decide
      catch:
      - {errorType: Fission.Timeout, resultPath: $.error, next: refund}
    decide:
      type: Choice
      choices:
      - {variable: $.approval.approved, booleanEquals: true, next: ship}
      default: refund
    ship:
      type: Task
      function: {name: ship}
      resultPath: $.shipment
      end: true
      catch:
      - {errorType: Fission.All, resultPath: $.error, next: refund}
    refund:
      type: Task
      function: {name: refund}
      resultPath: $.refund
      end: true
---
apiVersion: fission.io/v1
kind: HTTPTrigger
metadata:
  name: orders
spec:
  relativeurl: /orders
  methods: [POST]
  functionref:
    workflow: order
