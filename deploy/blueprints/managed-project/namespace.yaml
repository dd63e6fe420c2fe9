# Config Connector takes the project from the namespace. Other blueprints may share it.
apiVersion: v1
kind: Namespace
metadata:
  name: MANAGED-PROJECT # kpt-set: ${managed-project}
  annotations:
    atrium.dev/prune: "false"
