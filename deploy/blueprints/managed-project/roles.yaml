# A member's whole spec is immutable, so its name holds what it grants and to whom.
apiVersion: iam.cnrm.cloud.google.com/v1beta1
kind: IAMPolicyMember
metadata:
  name: NAME-PROJECT-container-clusteradmin # kpt-set: ${name}-${project}-container-clusteradmin
  namespace: MANAGED-PROJECT # kpt-set: ${managed-project}
spec:
  member: serviceAccount:NAME-cnrm-system@PROJECT.iam.gserviceaccount.com # kpt-set: serviceAccount:${name}-cnrm-system@${project}.iam.gserviceaccount.com
  role: roles/container.clusterAdmin
  resourceRef:
    kind: Project
    external: projects/MANAGED-PROJECT # kpt-set: projects/${managed-project}
---
apiVersion: iam.cnrm.cloud.google.com/v1beta1
kind: IAMPolicyMember
metadata:
  name: NAME-PROJECT-compute-viewer # kpt-set: ${name}-${project}-compute-viewer
  namespace: MANAGED-PROJECT # kpt-set: ${managed-project}
spec:
  member: serviceAccount:NAME-cnrm-system@PROJECT.iam.gserviceaccount.com # kpt-set: serviceAccount:${name}-cnrm-system@${project}.iam.gserviceaccount.com
  role: roles/compute.viewer
  resourceRef:
    kind: Project
    external: projects/MANAGED-PROJECT # kpt-set: projects/${managed-project}
---
apiVersion: iam.cnrm.cloud.google.com/v1beta1
kind: IAMPolicyMember
metadata:
  name: NAME-PROJECT-iam-serviceaccountadmin # kpt-set: ${name}-${project}-iam-serviceaccountadmin
  namespace: MANAGED-PROJECT # kpt-set: ${managed-project}
spec:
  member: serviceAccount:NAME-cnrm-system@PROJECT.iam.gserviceaccount.com # kpt-set: serviceAccount:${name}-cnrm-system@${project}.iam.gserviceaccount.com
  role: roles/iam.serviceAccountAdmin
  resourceRef:
    kind: Project
    external: projects/MANAGED-PROJECT # kpt-set: projects/${managed-project}
---
apiVersion: iam.cnrm.cloud.google.com/v1beta1
kind: IAMPolicyMember
metadata:
  name: NAME-PROJECT-iam-serviceaccountuser # kpt-set: ${name}-${project}-iam-serviceaccountuser
  namespace: MANAGED-PROJECT # kpt-set: ${managed-project}
spec:
  member: serviceAccount:NAME-cnrm-system@PROJECT.iam.gserviceaccount.com # kpt-set: serviceAccount:${name}-cnrm-system@${project}.iam.gserviceaccount.com
  role: roles/iam.serviceAccountUser
  resourceRef:
    kind: Project
    external: projects/MANAGED-PROJECT # kpt-set: projects/${managed-project}
---
apiVersion: iam.cnrm.cloud.google.com/v1beta1
kind: IAMPolicyMember
metadata:
  name: NAME-PROJECT-serviceusage-serviceusageadmin # kpt-set: ${name}-${project}-serviceusage-serviceusageadmin
  namespace: MANAGED-PROJECT # kpt-set: ${managed-project}
spec:
  member: serviceAccount:NAME-cnrm-system@PROJECT.iam.gserviceaccount.com # kpt-set: serviceAccount:${name}-cnrm-system@${project}.iam.gserviceaccount.com
  role: roles/serviceusage.serviceUsageAdmin
  resourceRef:
    kind: Project
    external: projects/MANAGED-PROJECT # kpt-set: projects/${managed-project}
---
apiVersion: iam.cnrm.cloud.google.com/v1beta1
kind: IAMPolicyMember
metadata:
  name: NAME-PROJECT-storage-admin # kpt-set: ${name}-${project}-storage-admin
  namespace: MANAGED-PROJECT # kpt-set: ${managed-project}
spec:
  member: serviceAccount:NAME-cnrm-system@PROJECT.iam.gserviceaccount.com # kpt-set: serviceAccount:${name}-cnrm-system@${project}.iam.gserviceaccount.com
  role: roles/storage.admin
  resourceRef:
    kind: Project
    external: projects/MANAGED-PROJECT # kpt-set: projects/${managed-project}
