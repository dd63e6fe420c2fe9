apiVersion: v1
kind: Service
metadata:
  name: atrium
spec:
  selector:
    app.kubernetes.io/name: atrium
  ports:
    - {name: http, port: 80, targetPort: http}
    - {name: https, port: 443, targetPort: http}
    # The port that the Kubeflow SDK dials from inside a pod.
    - {name: http-kubeflow, port: 8888, targetPort: http}
    - {name: https-webhook, port: 9443, targetPort: webhook}
    - {name: https-gatekeeper, port: 6001, targetPort: gatekeeper}
---
# The metrics name every tenant, so tenants' pods may not read them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: atrium
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: atrium
  policyTypes: [Ingress]
  ingress:
    - ports:
        - {port: http, protocol: TCP}
        - {port: webhook, protocol: TCP}
    - ports:
        - {port: metrics, protocol: TCP}
        - {port: gatekeeper, protocol: TCP}
      from:
        - namespaceSelector:
            matchExpressions:
              - {key: atrium.dev/tenant, operator: DoesNotExist}
