---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: workflows.fission.io
spec:
  group: fission.io
  names:
    kind: Workflow
    listKind: WorkflowList
    plural: workflows
    shortNames:
    - wf
    singular: workflow
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.startAt
      name: StartAt
      type: string
    - jsonPath: .status.conditions[?(@.type=="Validated")].status
      name: Validated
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
              defaultRetry:
                properties:
                  backoffBase:
                    type: string
                  backoffCap:
                    type: string
                  jitter:
                    type: boolean
                  maxAttempts:
                    type: integer
                type: object
              historyRetention:
                properties:
                  maxAge:
                    type: string
                  maxCount:
                    type: integer
                type: object
              startAt:
                type: string
              states:
                additionalProperties:
                  properties:
                    branches:
                      items:
                        properties:
                          startAt:
                            type: string
                          states:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                      type: array
                    catch:
                      items:
                        properties:
                          errorType:
                            type: string
                          next:
                            type: string
                          resultPath:
                            type: string
                        type: object
                      type: array
                    choices:
                      items:
                        properties:
                          and:
                            items:
                              properties:
                                booleanEquals:
                                  type: boolean
                                isNull:
                                  type: boolean
                                isPresent:
                                  type: boolean
                                numericEquals:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                                numericGreaterThan:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                                numericLessThan:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                                stringEquals:
                                  type: string
                                variable:
                                  type: string
                              type: object
                            type: array
                          booleanEquals:
                            type: boolean
                          isNull:
                            type: boolean
                          isPresent:
                            type: boolean
                          next:
                            type: string
                          not:
                            properties:
                              booleanEquals:
                                type: boolean
                              isNull:
                                type: boolean
                              isPresent:
                                type: boolean
                              numericEquals:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                              numericGreaterThan:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                              numericLessThan:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                              stringEquals:
                                type: string
                              variable:
                                type: string
                            type: object
                          numericEquals:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          numericGreaterThan:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          numericLessThan:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          or:
                            items:
                              properties:
                                booleanEquals:
                                  type: boolean
                                isNull:
                                  type: boolean
                                isPresent:
                                  type: boolean
                                numericEquals:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                                numericGreaterThan:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                                numericLessThan:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                                stringEquals:
                                  type: string
                                variable:
                                  type: string
                              type: object
                            type: array
                          stringEquals:
                            type: string
                          variable:
                            type: string
                        type: object
                      type: array
                    default:
                      type: string
                    duration:
                      type: string
                    end:
                      type: boolean
                    event:
                      type: string
                    function:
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
                    inputPath:
                      type: string
                    itemsPath:
                      type: string
                    maxConcurrency:
                      type: integer
                    next:
                      type: string
                    outputPath:
                      type: string
                    resultPath:
                      type: string
                    retry:
                      properties:
                        backoffBase:
                          type: string
                        backoffCap:
                          type: string
                        jitter:
                          type: boolean
                        maxAttempts:
                          type: integer
                      type: object
                    timeout:
                      type: string
                    type:
                      type: string
                  type: object
                type: object
              timeout:
                type: string
            type: object
          status:
            properties:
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
              rollout:
                properties:
                  failedVersion:
                    type: string
                  servingRevision:
                    type: integer
                  servingVersion:
                    type: string
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
