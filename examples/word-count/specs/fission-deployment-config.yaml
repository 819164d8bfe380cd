apiVersion: fission.io/v1
kind: DeploymentConfig
name: word-count
uid: 3ec6d76c-89c8-4587-8ca8-2c0e833ad367
