apiVersion: v1
kind: Namespace
metadata:
  name: atrium-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: atrium
  namespace: atrium-system
