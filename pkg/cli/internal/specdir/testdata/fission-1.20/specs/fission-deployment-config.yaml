apiVersion: fission.io/v1
kind: DeploymentConfig
name: recent
uid: e7a90f13-64cd-4b8a-b1f2-3a4b5c6d7120
