# Every component reads this once, as it starts. The installer fills it in.
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: fission}
data:
  config.json: "{}"
