# What a management cluster needs in a project to make a gke-instance. For roles/owner, add the folder owner.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - roles.yaml
