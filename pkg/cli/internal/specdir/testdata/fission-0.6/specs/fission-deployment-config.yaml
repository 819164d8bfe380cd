# Generated; the uid must not be edited.
apiVersion: fission.io/v1
kind: DeploymentConfig
name: early-days
uid: 3d1f6a52-7f0e-4c55-9c0b-0e6f1a2b3c06
