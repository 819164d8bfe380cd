apiVersion: fission.io/v1
kind: DeploymentConfig
name: middle-years
uid: 8c44d0be-1b7a-49e3-a6a4-5b6c7d8e9112
