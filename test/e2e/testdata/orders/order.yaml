apiVersion: fission.io/v1
kind: Workflow
metadata: {name: order}
spec:
  startAt: reserve
  defaultRetry: {maxAttempts: 10, backoffBase: 200ms, backoffCap: 10s}
  states:
    reserve: {type: Task, function: {name: step}, timeout: 30s, resultPath: $.reserve, next: prepare}
    prepare:
      type: Parallel
      branches:
        - startAt: charge
          states:
            charge: {type: Task, function: {name: step}, timeout: 30s, end: true}
        - startAt: settle
          states:
            settle: {type: Wait, duration: 300ms, next: pack}
            pack: {type: Task, function: {name: step}, timeout: 30s, end: true}
      resultPath: $.prepare
      next: approval
    approval: {type: Wait, event: approved, duration: 2h, resultPath: $.approval, next: ship}
    ship:
      type: Task
      function: {name: step}
      timeout: 30s
      catch: [{errorType: OutOfStock, resultPath: $.ship, next: refund}]
      resultPath: $.ship
      end: true
    refund: {type: Task, function: {name: step}, timeout: 30s, resultPath: $.refund, end: true}
