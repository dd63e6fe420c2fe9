apiVersion: storage.cnrm.cloud.google.com/v1beta1
kind: StorageBucket
metadata:
  name: PROJECT-NAME-atrium # kpt-set: ${project}-${name}-atrium
  namespace: PROJECT # kpt-set: ${project}
  annotations:
    cnrm.cloud.google.com/deletion-policy: abandon
spec:
  location: US # kpt-set: ${bucket-location}
  uniformBucketLevelAccess: true
  publicAccessPrevention: enforced
---
apiVersion: iam.cnrm.cloud.google.com/v1beta1
kind: IAMServiceAccount
metadata:
  name: NAME-atrium # kpt-set: ${name}-atrium
  namespace: PROJECT # kpt-set: ${project}
  annotations:
    cnrm.cloud.google.com/deletion-policy: abandon
spec:
  displayName: The Atrium server
---
apiVersion: iam.cnrm.cloud.google.com/v1beta1
kind: IAMPolicyMember
metadata:
  name: NAME-atrium-bucket # kpt-set: ${name}-atrium-bucket
  namespace: PROJECT # kpt-set: ${project}
spec:
  member: serviceAccount:NAME-atrium@PROJECT.iam.gserviceaccount.com # kpt-set: serviceAccount:${name}-atrium@${project}.iam.gserviceaccount.com
  role: roles/storage.objectAdmin
  resourceRef:
    kind: StorageBucket
    name: PROJECT-NAME-atrium # kpt-set: ${project}-${name}-atrium
---
apiVersion: iam.cnrm.cloud.google.com/v1beta1
kind: IAMPolicyMember
metadata:
  name: NAME-atrium-workload-identity # kpt-set: ${name}-atrium-workload-identity
  namespace: PROJECT # kpt-set: ${project}
spec:
  member: serviceAccount:PROJECT.svc.id.goog[atrium-system/atrium] # kpt-set: serviceAccount:${project}.svc.id.goog[atrium-system/atrium]
  role: roles/iam.workloadIdentityUser
  resourceRef:
    kind: IAMServiceAccount
    name: NAME-atrium # kpt-set: ${name}-atrium
