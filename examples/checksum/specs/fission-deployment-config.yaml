apiVersion: fission.io/v1
kind: DeploymentConfig
name: checksum
uid: 38c2798d-8194-4488-8180-3112008a0f18
