# Every right in the project, for whoever asks for it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - owner.yaml
