# All of Atrium, as one replica with its data on a volume. Set the image, then
# apply it with kubectl apply --server-side -k; or use atrium install.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - platform
  - server
