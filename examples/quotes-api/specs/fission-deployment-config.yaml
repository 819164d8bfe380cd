apiVersion: fission.io/v1
kind: DeploymentConfig
name: quotes-api
uid: 28521ebe-760b-489c-8fbc-82750c3f9cad
