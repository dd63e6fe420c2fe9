# A management cluster, as `atrium management create` makes it. Applied there, it manages itself.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - services.yaml
  - cluster.yaml
  - connector.yaml
