apiVersion: iam.cnrm.cloud.google.com/v1beta1
kind: IAMServiceAccount
metadata:
  name: NAME-cnrm-system # kpt-set: ${name}-cnrm-system
  namespace: PROJECT # kpt-set: ${project}
  annotations:
    cnrm.cloud.google.com/deletion-policy: abandon
spec:
  displayName: Config Connector
---
apiVersion: iam.cnrm.cloud.google.com/v1beta1
kind: IAMPolicyMember
metadata:
  name: NAME-cnrm-system-workload-identity # kpt-set: ${name}-cnrm-system-workload-identity
  namespace: PROJECT # kpt-set: ${project}
  annotations:
    cnrm.cloud.google.com/deletion-policy: abandon
spec:
  member: serviceAccount:PROJECT.svc.id.goog[cnrm-system/cnrm-controller-manager] # kpt-set: serviceAccount:${project}.svc.id.goog[cnrm-system/cnrm-controller-manager]
  role: roles/iam.workloadIdentityUser
  resourceRef:
    kind: IAMServiceAccount
    name: NAME-cnrm-system # kpt-set: ${name}-cnrm-system
---
apiVersion: core.cnrm.cloud.google.com/v1beta1
kind: ConfigConnector
metadata:
  name: configconnector.core.cnrm.cloud.google.com
  annotations:
    atrium.dev/prune: "false"
spec:
  mode: cluster
  googleServiceAccount: NAME-cnrm-system@PROJECT.iam.gserviceaccount.com # kpt-set: ${name}-cnrm-system@${project}.iam.gserviceaccount.com
  stateIntoSpec: Absent
