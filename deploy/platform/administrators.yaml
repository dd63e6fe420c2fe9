# Administrators manage Tenants. The tenant controller also binds their group as
# an admin in each tenant's namespace, so they change nothing in any other.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: atrium-administrator
rules:
  - apiGroups: [atrium.dev]
    resources: [tenants, workspaceclasses, clusterimagepolicies, blueprints]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [""]
    resources: [namespaces, resourcequotas]
    verbs: [get, list, watch]
  # Kubernetes stores none of these: they name rights that Atrium checks.
  - apiGroups: [atrium.dev]
    resources: [auditevents]
    verbs: [get, list]
  - apiGroups: [pipelines.kubeflow.org]
    resources: [pipelines, experiments, runs, jobs, artifacts]
    verbs: [get, list, create, update, delete, archive, unarchive, terminate, retry, enable, disable, readArtifact, reportMetrics, share]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: atrium-administrator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: atrium-administrator}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "atrium:administrators"}
