---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: timetriggers.fission.io
spec:
  group: fission.io
  names:
    kind: TimeTrigger
    listKind: TimeTriggerList
    plural: timetriggers
    singular: timetrigger
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.cron
      name: Cron
      type: string
    - jsonPath: .spec.functionref.name
      name: Function
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              command:
                type: string
              cron:
                type: string
              functionref:
                properties:
                  functionweights:
                    additionalProperties:
                      type: integer
                    type: object
                  name:
                    type: string
                  revision:
                    type: integer
                  type:
                    type: string
                  workflow:
                    type: string
                type: object
              method:
                type: string
              skipMissed:
                type: boolean
              subpath:
                type: string
              timeZone:
                type: string
            type: object
          status:
            properties:
              backlog:
                format: int64
                type: integer
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              failures:
                format: int64
                type: integer
              lastError:
                type: string
              lastLoss:
                type: string
              lastRun:
                format: date-time
                type: string
              lastSkip:
                type: string
              lostMessages:
                format: int64
                type: integer
              nextRun:
                format: date-time
                type: string
              positions:
                items:
                  properties:
                    broker:
                      type: string
                    next:
                      items:
                        format: int64
                        type: integer
                      type: array
                    origin:
                      type: string
                    topic:
                      type: string
                  type: object
                type: array
              rollout:
                properties:
                  failedVersion:
                    type: string
                  servingRevision:
                    type: integer
                  servingVersion:
                    type: string
                type: object
              skippedTicks:
                format: int64
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
