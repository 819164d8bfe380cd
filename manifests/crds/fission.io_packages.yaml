---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: packages.fission.io
spec:
  group: fission.io
  names:
    kind: Package
    listKind: PackageList
    plural: packages
    shortNames:
    - pkg
    singular: package
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.environment.name
      name: Environment
      type: string
    - jsonPath: .status.buildstatus
      name: Build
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
              buildDefaults:
                additionalProperties:
                  type: string
                type: object
              buildcmd:
                type: string
              builtFor:
                properties:
                  site:
                    type: boolean
                  variables:
                    additionalProperties:
                      type: string
                    type: object
                type: object
              debugSource:
                type: string
              deployment:
                properties:
                  checksum:
                    properties:
                      sum:
                        type: string
                      type:
                        type: string
                    type: object
                  filename:
                    type: string
                  literal:
                    format: byte
                    type: string
                  oci:
                    properties:
                      digest:
                        type: string
                      image:
                        type: string
                      imagePullSecrets:
                        items:
                          properties:
                            name:
                              default: ""
                              type: string
                          type: object
                          x-kubernetes-map-type: atomic
                        type: array
                      subPath:
                        type: string
                    type: object
                  type:
                    type: string
                  url:
                    type: string
                type: object
              directory:
                type: string
              environment:
                properties:
                  name:
                    type: string
                  namespace:
                    type: string
                type: object
              source:
                properties:
                  checksum:
                    properties:
                      sum:
                        type: string
                      type:
                        type: string
                    type: object
                  filename:
                    type: string
                  literal:
                    format: byte
                    type: string
                  oci:
                    properties:
                      digest:
                        type: string
                      image:
                        type: string
                      imagePullSecrets:
                        items:
                          properties:
                            name:
                              default: ""
                              type: string
                          type: object
                          x-kubernetes-map-type: atomic
                        type: array
                      subPath:
                        type: string
                    type: object
                  type:
                    type: string
                  url:
                    type: string
                type: object
            type: object
          status:
            properties:
              buildInputs:
                type: string
              buildlog:
                type: string
              buildstatus:
                type: string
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
              lastUpdateTimestamp:
                format: date-time
                nullable: true
                type: string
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
    subresources: {}
