apiVersion: fission.io/v1
kind: DeploymentConfig
name: order
uid: 29fcf8a5-1d48-4256-bc04-99a134adf255
