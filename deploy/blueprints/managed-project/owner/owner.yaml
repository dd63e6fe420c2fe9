apiVersion: iam.cnrm.cloud.google.com/v1beta1
kind: IAMPolicyMember
metadata:
  name: NAME-PROJECT-owner # kpt-set: ${name}-${project}-owner
  namespace: MANAGED-PROJECT # kpt-set: ${managed-project}
spec:
  member: serviceAccount:NAME-cnrm-system@PROJECT.iam.gserviceaccount.com # kpt-set: serviceAccount:${name}-cnrm-system@${project}.iam.gserviceaccount.com
  role: roles/owner
  resourceRef:
    kind: Project
    external: projects/MANAGED-PROJECT # kpt-set: projects/${managed-project}
