# The cloud resources of one Atrium. What holds data is abandoned, and never deleted.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - services.yaml
  - cluster.yaml
  - storage.yaml
