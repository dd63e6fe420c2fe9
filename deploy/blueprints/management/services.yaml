apiVersion: serviceusage.cnrm.cloud.google.com/v1beta1
kind: Service
metadata:
  name: NAME-container # kpt-set: ${name}-container
  namespace: PROJECT # kpt-set: ${project}
  annotations:
    cnrm.cloud.google.com/deletion-policy: abandon
spec:
  resourceID: container.googleapis.com
---
apiVersion: serviceusage.cnrm.cloud.google.com/v1beta1
kind: Service
metadata:
  name: NAME-iam # kpt-set: ${name}-iam
  namespace: PROJECT # kpt-set: ${project}
  annotations:
    cnrm.cloud.google.com/deletion-policy: abandon
spec:
  resourceID: iam.googleapis.com
---
apiVersion: serviceusage.cnrm.cloud.google.com/v1beta1
kind: Service
metadata:
  name: NAME-iamcredentials # kpt-set: ${name}-iamcredentials
  namespace: PROJECT # kpt-set: ${project}
  annotations:
    cnrm.cloud.google.com/deletion-policy: abandon
spec:
  resourceID: iamcredentials.googleapis.com
---
apiVersion: serviceusage.cnrm.cloud.google.com/v1beta1
kind: Service
metadata:
  name: NAME-cloudresourcemanager # kpt-set: ${name}-cloudresourcemanager
  namespace: PROJECT # kpt-set: ${project}
  annotations:
    cnrm.cloud.google.com/deletion-policy: abandon
spec:
  resourceID: cloudresourcemanager.googleapis.com
