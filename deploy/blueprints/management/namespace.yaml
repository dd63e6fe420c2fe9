# Config Connector takes the project from the namespace. Other blueprints may share it.
apiVersion: v1
kind: Namespace
metadata:
  name: PROJECT # kpt-set: ${project}
  annotations:
    atrium.dev/prune: "false"
