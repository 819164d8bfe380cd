---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: httptriggers.fission.io
spec:
  group: fission.io
  names:
    kind: HTTPTrigger
    listKind: HTTPTriggerList
    plural: httptriggers
    singular: httptrigger
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.relativeurl
      name: URL
      type: string
    - jsonPath: .spec.prefix
      name: Prefix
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
              access:
                properties:
                  apiKeys:
                    type: string
                  inherit:
                    type: boolean
                  oidcAudience:
                    type: string
                  oidcClaims:
                    additionalProperties:
                      items:
                        type: string
                      type: array
                    type: object
                  oidcIssuer:
                    type: string
                  oidcSubjects:
                    items:
                      type: string
                    type: array
                  public:
                    type: boolean
                  rateLimit:
                    type: string
                type: object
              corsConfig:
                properties:
                  allowCredentials:
                    type: boolean
                  allowHeaders:
                    items:
                      type: string
                    type: array
                  allowMethods:
                    items:
                      type: string
                    type: array
                  allowOrigins:
                    items:
                      type: string
                    type: array
                  exposeHeaders:
                    items:
                      type: string
                    type: array
                  maxAge:
                    type: string
                type: object
              createingress:
                type: boolean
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
              host:
                type: string
              ingressconfig:
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    type: object
                  host:
                    type: string
                  path:
                    type: string
                  tls:
                    type: string
                type: object
              invocationMode:
                type: string
              keepPrefix:
                type: boolean
              method:
                type: string
              methods:
                items:
                  type: string
                type: array
              prefix:
                type: string
              relativeurl:
                type: string
              routeConfig:
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    type: object
                  gateway:
                    properties:
                      parentRefs:
                        items:
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                            port:
                              format: int32
                              type: integer
                            sectionName:
                              type: string
                          type: object
                        type: array
                    type: object
                  hostnames:
                    items:
                      type: string
                    type: array
                  path:
                    type: string
                  provider:
                    type: string
                  tls:
                    type: string
                type: object
              tlsSecret:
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
