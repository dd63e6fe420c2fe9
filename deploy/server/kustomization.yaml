apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: atrium-system
labels:
  - pairs:
      app.kubernetes.io/part-of: atrium
resources:
  - deployment.yaml
  - service.yaml
  - volume.yaml
