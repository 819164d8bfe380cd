---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: messagequeuetriggers.fission.io
spec:
  group: fission.io
  names:
    kind: MessageQueueTrigger
    listKind: MessageQueueTriggerList
    plural: messagequeuetriggers
    singular: messagequeuetrigger
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.topic
      name: Topic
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
              contentType:
                type: string
              cooldownPeriod:
                format: int32
                type: integer
              errorTopic:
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
              maxReplicaCount:
                format: int32
                type: integer
              maxRetries:
                type: integer
              messageQueueType:
                type: string
              metadata:
                additionalProperties:
                  type: string
                type: object
              minReplicaCount:
                format: int32
                type: integer
              mqtkind:
                type: string
              podspec:
                type: object
                x-kubernetes-preserve-unknown-fields: true
              pollingInterval:
                format: int32
                type: integer
              respTopic:
                type: string
              retryFor:
                type: string
              secret:
                type: string
              topic:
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
