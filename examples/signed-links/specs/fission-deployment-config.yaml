apiVersion: fission.io/v1
kind: DeploymentConfig
name: signed-links
uid: 706ba738-22da-45b1-b114-32b12b84b86b
